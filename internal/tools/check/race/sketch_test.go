package race

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/softwave-gpu/softwave/internal/tools/check/span"
)

// use is one lane's access to a word.
type use struct {
	wave, id int
	word     uint32
}

// racesWith is the definition of a race, for accesses that nothing but program order orders.
func (u use) racesWith(v use) bool {
	return u.word == v.word && u.wave != v.wave && (u.id != v.id || u.id == store)
}

// randomLanes gives a few lanes, which lie end to end or anywhere.
func randomLanes(random *rand.Rand, first, words uint32) *span.Scatter {
	s := &span.Scatter{Mask: 1<<(1+random.IntN(64)) - 1, Size: 4}
	dense, start := random.IntN(2) == 0, random.Uint32N(words)
	for i := range s.Places() {
		if s.At[i] = 4 * (first + random.Uint32N(words)); dense {
			s.At[i] = 4 * (first + (start+uint32(i))%words)
		}
	}
	return s
}

// conflicts makes an access in one of the ways that the checker may, and says whether it races.
func (p *program) conflicts(random *rand.Rand, w *Wave, s *Shadow, id int, lanes *span.Scatter) bool {
	a := &Access{Site: p.code.Site(id), Shadow: s, Runs: lanes.Runs(nil)}
	switch way := random.IntN(3); {
	case id == load && way == 0:
		return !w.ReadAll(s, 0, NewBatch([]Reads{{a.Site, a.Runs}}))
	case id == load:
		return (way == 1 || !w.ReadScattered(s, a.Site, lanes)) && len(w.Read(a)) > 0
	case way == 0 && s.shared && id == store && w.StoreAlone(a.Site, a.Runs), way == 0 && s.shared && id == atomicAdd && w.UpdateScattered(a.Site, lanes):
		return false
	}
	return len(w.Write(a)) > 0
}

func TestTheFirstRaceOfARandomGroupIsFound(t *testing.T) {
	const waves, each = 4, 100
	raced := 0
	for seed := range uint64(3000) {
		random, p := rand.New(rand.NewPCG(seed, 0)), newProgram()
		run := p.Begin(nil, 1, p.code, nil)
		g := run.Join().Start(0, waves, 4*waves*each)
		s, kinds := g.LDS, []int{load, store, atomicAdd}
		if seed%4 == 0 { // with atomics, the cells of global memory may run out
			s, kinds = p.NewShadow(4*waves*each), kinds[:2]
			s.Prepare(run)
		}
		var phase []use
		common := load // what the waves mostly do outside their own words
		for step := 0; step < 60; step++ {
			if random.IntN(8) == 0 {
				for i := range g.Waves {
					g.Waves[i].Barrier()
				}
				phase, common = nil, kinds[random.IntN(len(kinds))]
			}
			wave, id := random.IntN(waves), common
			lanes := randomLanes(random, 0, waves*each)
			if common == store && random.IntN(20) > 0 {
				id, lanes = load+random.IntN(2), randomLanes(random, uint32(wave*each), each)
			} else if random.IntN(20) == 0 {
				id = kinds[random.IntN(len(kinds))]
			}
			want := false
			for _, at := range lanes.Places() {
				u := use{wave, id, at / 4}
				want, phase = want || slices.ContainsFunc(phase, u.racesWith), append(phase, u)
			}
			if got := p.conflicts(random, &g.Waves[wave], s, id, lanes); got != want {
				t.Fatalf("seed %d, step %d: a race is %v, want %v", seed, step, got, want)
			}
			if want {
				raced++
				break
			}
		}
	}
	if raced < 300 || raced > 2900 {
		t.Errorf("%d groups have raced, so one side is hardly tested", raced)
	}
}

// On gfx12 a wave signals a barrier, and may use LDS before it waits there.
func TestAWaveThatIsBehindABarrierStillRaces(t *testing.T) {
	p := newProgram()
	g := p.Begin(nil, 1, p.code, nil).Join().Start(0, 3, 128)
	p.access(&g.Waves[0], g.LDS, store, data, 1)
	g.Waves[1].Barrier()
	p.access(&g.Waves[1], g.LDS, load, flag, 0)
	p.access(&g.Waves[2], g.LDS, load, data, 0)
	p.expect(t, "a load after another wave has gone on", NoBarrier)
}

func TestAWriteRacesWithScatteredReadsOfManyGroups(t *testing.T) {
	const groups, words = 40, 256
	for seed := range uint64(50) {
		random, p := rand.New(rand.NewPCG(seed, 1)), newProgram()
		run, s := p.Begin(nil, groups+words, p.code, nil), p.NewShadow(4*words)
		s.Prepare(run)
		thread, read := run.Join(), map[uint32]bool{}
		for i := range uint64(groups) {
			lanes := randomLanes(random, 0, words/2)
			lanes.Size = 1 + random.Uint32N(16)
			for j := range lanes.Places() {
				lanes.At[j] = lanes.At[j]*2&^31 + random.Uint32N(8)
				for word := lanes.At[j] / 4; word <= (lanes.At[j]+lanes.Size-1)/4; word++ {
					read[word] = true
				}
			}
			if !thread.Start(i, 1, 0).Waves[0].ReadScattered(s, p.code.Site(load), lanes) {
				t.Fatal("a read of what nothing has written is in doubt")
			}
		}
		for word := range uint32(words) {
			a := &Access{Site: p.code.Site(store), Shadow: s, Runs: span.Extend(nil, 0, uint64(4*word), 4)}
			if got := len(thread.Start(uint64(groups+word), 1, 0).Waves[0].Write(a)) > 0; got != read[word] {
				t.Fatalf("seed %d: a race on word %d is %v, want %v", seed, word, got, read[word])
			}
		}
	}
}
