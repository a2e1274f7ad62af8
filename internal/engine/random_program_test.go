package engine

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/softwave-gpu/softwave/internal/engine/lift"
)

// This file is the frame of a random program: its registers, its memory, its start and its end.
//
// No result depends on the order of waves. Each has an area of global memory and one of LDS, in which it does
// as it likes. Areas change hands only at a barrier. All else that waves share is constant, or is changed
// by atomics that commute, or is written and read on different sides of a barrier.
//
//	v0-15    random                          s0-23      random
//	v20      the thread's record             s[40:41]   the group's data
//	v21      the lane                        s42-43     temporaries
//	v22-27   temporaries, but v23 is 0       s[44:45]   the wave's global area
//	v19      the thread                      s46, s54   the number of the wave's areas, and its LDS
//	v28+d    a counter, at depth d           s47        the group
//	v32+2d   a pointer, at depth d           s[48:51]   a buffer, which is the global area
//	                                         s[52:53]   the group's constants
//	s56+2d   EXEC before a structure         s[84:85]   the first group's data
//	s64+2d   another mask, at depth d        s[88:92]   gfx10's scratch, and its offset
//	s72+d    a counter, at depth d           s76+2d     a pointer, at depth d

const (
	// Random instructions use the registers below these, and half of them are compared,
	// so that writes to the others may be dead.
	usedVectors, usedScalars = 16, 24

	maxWaves, maxDepth = 4, 4

	// The programs of the first seeds are large, as is one in so many of the others.
	largeSeeds, largeShare = 20000, 100

	// A group's data. A thread's record has its first registers, and gets its results.
	recordBytes = 64
	exchangeAt  = maxWaves * 64 * recordBytes
	countersAt  = exchangeAt + 1024
	constantsAt = countersAt + 512
	areasAt     = constantsAt + 512
	areaBytes   = 4096
	dataBytes   = areasAt + maxWaves*areaBytes + 2048

	// A group's LDS.
	sharedAreaBytes  = 2048
	sharedExchangeAt = maxWaves * sharedAreaBytes
	sharedCountersAt = sharedExchangeAt + 1024
	sharedBytes      = sharedExchangeAt + sharedAreaBytes
)

// memories is a set of those that a program must fill first, and show in its results.
type memories uint8

const (
	usesSharedArea memories = 1 << iota
	usesSharedRest
	usesScratch
)

// piece is a part of a program that may be left out.
type piece struct {
	code   []byte
	uses   memories
	bodies [][]*piece
	// join gives what follows code, from the code of the bodies. If it is nil, they are run once each.
	join    func(bodies [][]byte) []byte
	dropped bool
}

func plain(code ...[]byte) *piece { return &piece{code: slices.Concat(code...)} }

func (p *piece) using(m memories) *piece {
	p.uses |= m
	return p
}

func assemble(pieces []*piece, uses *memories) (code []byte) {
	for _, p := range pieces {
		if p.dropped {
			continue
		}
		var bodies [][]byte
		for _, body := range p.bodies {
			bodies = append(bodies, assemble(body, uses))
		}
		if code, *uses = append(code, p.code...), *uses|p.uses; p.join != nil {
			code = append(code, p.join(bodies)...)
		} else {
			code = append(code, slices.Concat(bodies...)...)
		}
	}
	return code
}

// generator makes the program of one seed.
type generator struct {
	*writer
	*rand.Rand
	pool   *pool
	seed   uint64
	launch launch
	waves  int
	// wild says that any instruction may change EXEC, where compilers only narrow it and then restore it.
	wild bool
	// small says that the program has only a few pieces, and is so made and run many times faster.
	small  bool
	pieces int
	// kinds is what the program is made of. Each has its own mixture, so that some have much of one thing.
	kinds    []func(*generator, scope) *piece
	prologue []byte
	body     []*piece
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }
func (g *generator) vector() int      { return g.IntN(usedVectors) }
func (g *generator) scalar() int      { return g.IntN(usedScalars) }

func generate(p *pool, seed uint64) *generator {
	g := &generator{writer: p.writer, Rand: rand.New(rand.NewPCG(seed, 0)), pool: p, seed: seed}
	g.waves, g.wild = pick(g, 1, 1, 2, 2, 3, maxWaves), g.oneIn(4)
	g.launch = launch{g.Target, 6 + g.IntN(24/g.waves-4), g.waves * g.Lanes, dataAt, sharedBytes, 20 * time.Second}
	if g.small = seed >= largeSeeds && !g.oneIn(largeShare); g.small {
		g.launch.groups = 4 + g.IntN(4)
	}
	if g.oneIn(3) {
		g.launch.threads -= 1 + g.IntN(g.Lanes-1)
	}
	if g.oneIn(2) { // addresses carry into their high halves, in the middle of one wave's area
		g.launch.address = 5<<32 - uint64(g.IntN(g.launch.groups)*dataBytes+areasAt+g.IntN(g.waves)*areaBytes+areaBytes/2)
	}
	g.kinds = append(g.kinds, (*generator).common, (*generator).access)
	for _, kind := range []func(*generator, scope) *piece{
		(*generator).common, (*generator).common, (*generator).arithmetic, (*generator).arithmetic, (*generator).shuffle,
		(*generator).access, (*generator).walk, (*generator).scalarLoad, (*generator).scratch, (*generator).atomic,
		(*generator).uniformLoop, (*generator).divergentLoop, (*generator).uniformBranch, (*generator).divergentBranch,
		(*generator).library, (*generator).meeting, (*generator).maskChange,
	} {
		for range pick(g, 0, 1, 1, 2) {
			g.kinds = append(g.kinds, kind)
		}
	}
	if seed/uint64(len(targets))%4 == 0 {
		g.kinds = append(g.kinds, (*generator).products, (*generator).products)
	}
	g.prologue = g.start()
	top := scope{together: true, runs: 1}
	g.body = slices.Concat(g.sequence(top, 4), []*piece{pick(g, g.uniformLoop, g.uniformLoop, g.divergentLoop, g.divergentBranch)(top)}, g.sequence(top, 4))
	return g
}

// start fills the registers, of those lanes too that have no thread. It leaves the first EXEC in s[86:87].
func (g *generator) start() []byte {
	code := g.line("s_mov_b32 s47, %s; s_mov_b64 s[84:85], s[0:1]; s_mul_i32 s42, s47, %d; s_add_u32 s40, s0, s42; s_addc_u32 s41, s1, 0; "+
		"s_add_u32 s52, s40, %d; s_addc_u32 s53, s41, 0; v_readfirstlane_b32 s42, v0; s_lshr_b32 s46, s42, %d; "+
		"s_mov_mask %s, EXEC; s_mov_mask EXEC, -1; v_mbcnt_lo_u32_b32 v21, -1, 0; v_mbcnt_hi_u32_b32 v21, -1, v21; v_add_nc_u32 v19, s42, v21",
		g.groupID(), dataBytes, constantsAt, bits.TrailingZeros(uint(g.Lanes)), g.mask(86))
	if g.oneIn(2) { // as compilers have it
		code = append(code, g.line("s_mov_mask EXEC, %s; v_mov_b32 v19, v0; v_and_b32 v21, %d, v0; s_mov_mask EXEC, -1", g.mask(86), g.Lanes-1)...)
	}
	if g.Arch.Generation() == 10 {
		d := lift.ScratchDescriptor()
		code = append(code, g.line("s_mov_b32 s88, %d; s_mov_b32 s89, %d; s_mov_b32 s90, %d; s_mov_b32 s91, %d; s_mov_b32 s92, s3", d[0], d[1], d[2], d[3])...)
	}
	format := 0x20000
	if g.Arch.Generation() >= 10 {
		format = 0x31014000
	}
	code = slices.Concat(code, g.findAreas(), g.line("s_mov_b32 s50, %d; s_mov_b32 s51, %d", pick(g, areaBytes, areaBytes, 200, 64), format),
		g.line("v_lshlrev_b32 v20, 6, v19; v_mov_b32 v23, 0; v_mov_b32 v28, 0; v_mov_b32 v29, 0; v_mov_b32 v30, 0; v_mov_b32 v31, 0; s_mov_b64 vcc, -3"))
	for v := 0; v < usedVectors; v += 4 {
		code = append(code, g.line("global_load_b128 %s, v20, s[40:41] offset:%d", registers("v", v, 4), 4*v)...)
	}
	code = append(code, g.line("s_load_b128 s[0:3], s[52:53], 0; s_load_b128 s[4:7], s[52:53], 16; s_load_b128 s[12:15], s[84:85], %d", constantsAt+32)...)
	for _, s := range []int{8, 9, 10, 11, 16, 17, 18, 19, 20, 21, 22, 23} {
		if s%3 == 0 {
			code = append(code, g.line("v_readfirstlane_b32 s%d, v%d", s, s/3)...)
		} else {
			code = append(code, g.line("s_mov_b32 s%d, %d", s, g.constant())...)
		}
	}
	return code
}

func (g *generator) constant() int {
	return pick(g, -1, -1, 0, 1, 3, 31, 0xffff, 0x55555555, 0x3f800000, -0x80000000, 0x7fffffff, 0x12345678)
}

// findAreas points at the areas whose number is in s46.
func (g *generator) findAreas() []byte {
	return g.line("s_mul_i32 s54, s46, %d; s_mul_i32 s42, s46, %d; s_add_u32 s42, s42, %d; s_add_u32 s44, s40, s42; s_addc_u32 s45, s41, 0; s_mov_b64 s[48:49], s[44:45]",
		sharedAreaBytes, areaBytes, areasAt)
}

// code assembles the program, less the pieces that have been dropped.
func (g *generator) code() []byte {
	var uses memories
	var fill, show []byte
	body := assemble(g.body, &uses)
	fold := g.line("v_xor_b32 v12, v12, v4; v_xor_b32 v13, v13, v5; v_xor_b32 v14, v14, v6; v_xor_b32 v15, v15, v7")
	if uses&usesScratch != 0 {
		for at := 0; at < privateBytes; at += 16 {
			fill = append(fill, g.private("store_b128", registers("v", at/4, 4), 23, at)...)
			show = slices.Concat(show, g.private("load_b128", "v[4:7]", 23, at), fold)
		}
	}
	for _, m := range []memories{usesSharedArea, usesSharedRest} {
		if uses&m == 0 {
			continue
		}
		point := g.line("v_lshl_add_u32 v22, v21, 4, s54")
		if m == usesSharedRest {
			point = g.line("v_lshlrev_b32 v22, 4, v21; v_add_nc_u32 v22, %d, v22; v_mov_b32 v24, v21; v_mov_b32 v25, 0; v_mov_b32 v26, -1; v_mov_b32 v27, 9", sharedExchangeAt)
			show = append(show, g.barrier()...)
		}
		fill, show = append(fill, point...), append(show, point...)
		for at := 0; at < sharedAreaBytes; at += 16 * g.Lanes {
			first := map[memories]int{usesSharedArea: at / 128, usesSharedRest: 24}[m] // all waves fill the rest alike
			fill = append(fill, g.line("ds_store_b128 v22, %s offset:%d", registers("v", first, 4), at)...)
			show = slices.Concat(show, g.line("ds_load_b128 v[4:7], v22 offset:%d", at), fold)
		}
		if m == usesSharedRest {
			fill = append(fill, g.barrier()...)
		}
	}
	results := g.line("s_mov_mask EXEC, -1; global_store_b128 v20, v[0:3], s[40:41]; global_store_b128 v20, v[4:7], s[40:41] offset:16; v_mov_b32 v0, 0")
	for s := range usedScalars / 2 {
		results = append(results, g.line("v_writelane_b32 v0, s%d, %[1]d", s)...)
	}
	if results = append(results, g.line("global_store_b32 v20, v0, s[40:41] offset:32")...); show != nil {
		results = slices.Concat(results, g.line("v_mov_b32 v12, 0; v_mov_b32 v13, 0; v_mov_b32 v14, 0; v_mov_b32 v15, 0"), show,
			g.line("global_store_b128 v20, v[12:15], s[40:41] offset:48"))
	}
	return slices.Concat(g.prologue, fill, g.line("s_mov_mask EXEC, %s; s_cmp_eq_u32 0, 0", g.mask(86)), body, results, g.line("s_endpgm"))
}

// describe says what is at an offset in the data.
func describe(offset int) string {
	group, at := offset/dataBytes, offset%dataBytes
	thread, word := at/recordBytes, at%recordBytes/4
	switch {
	case at >= areasAt:
		return fmt.Sprintf("group %d, byte %d of global area %d", group, (at-areasAt)%areaBytes, (at-areasAt)/areaBytes)
	case at >= exchangeAt:
		return fmt.Sprintf("group %d, byte %d of what its waves share", group, at-exchangeAt)
	case word < usedVectors/2:
		return fmt.Sprintf("group %d, thread %d, v%d", group, thread, word)
	case word == usedVectors/2:
		return fmt.Sprintf("group %d, thread %d, the scalar register of its lane's number", group, thread)
	}
	return fmt.Sprintf("group %d, thread %d, word %d of its digest of LDS and scratch", group, thread, word%4)
}

// flavours has data of several kinds, from which each group's is cut.
var flavours = sync.OnceValue(func() (all [][]byte) {
	r := rand.New(rand.NewPCG(0, 0))
	for _, word := range []func(i uint32) uint32{
		func(uint32) uint32 { return r.Uint32() },
		func(uint32) uint32 { return r.Uint32() >> r.IntN(32) },
		func(uint32) uint32 { return r.Uint32N(8) },
		func(uint32) uint32 { return r.Uint32()&0x83ffffff | 0x3e000000 }, // ordinary floats
		func(i uint32) uint32 { return i % 16 * 3 },                       // the same in all lanes
		func(i uint32) uint32 { return i / 16 * (i % 4) },                 // rising with the lane
		func(i uint32) uint32 { return i/16 + bit(r.IntN(100) == 0)<<20 }, // but for a few
	} {
		var data []byte
		for i := range uint32(dataBytes / 2) {
			data = binary.LittleEndian.AppendUint32(data, word(i))
		}
		all = append(all, data)
	}
	return all
})

// data appends the program's input. It has runs of equal groups, so that guesses are made, hold and fail.
func (g *generator) data(to []byte) []byte {
	r := rand.New(rand.NewPCG(g.seed, 1))
	var next []byte
	for group := range g.launch.groups {
		if group == 0 || r.IntN(5) == 0 {
			next = flavours()[r.IntN(len(flavours()))][4*r.IntN(dataBytes/4):]
		}
		to = append(to, next[:dataBytes]...)
	}
	return to
}
