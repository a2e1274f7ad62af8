// Package lower turns a region into code for the abstract machine of package target.
//
// Uniform values are scalars. Each node's varying values are divided into stages (plan.go): loops
// over the slices of a wave, in which values stay in vector registers. A value that a later stage
// needs has a cell in memory (cells.go). In hot code the loops are written out slice by slice, and
// each slice of a cell is then a variable, which the back end keeps in a host register if it can,
// across the rounds of the region's own loops too.
//
// An access with a pattern is a range check and ordinary vector loads and stores. The others, and
// matrix products, call routines that are made once for each shape. Whatever is left, and any access
// that fails its check, is a callout: it is handed to the interpreter, which shares the frame.
//
// The listings in comments are of the abstract machine. Its registers are virtual, so nothing is clobbered.
package lower

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/target"
)

// Compiler compiles for one host, into one arena. Several goroutines may use it at once.
type Compiler struct {
	*jit.Arena
	Host target.Host
	// Installed, if set, is shown each shared routine that is written from then on.
	Installed func(Code)

	runtime               runtime
	nextCredit, nextTrail atomic.Uint32 // deal out the counters of each Context

	tilings sync.Map // of each *ir.Product

	mu       sync.Mutex // guards the next two
	shared   *jit.Unit  // holds the routines
	routines map[any]uintptr
}

// New makes a compiler, which must be closed. See jit.NewArena for perfMap.
func New(host target.Host, perfMap io.Writer) (*Compiler, error) {
	arena, err := jit.NewArena(perfMap)
	if err != nil {
		return nil, err
	}
	c := &Compiler{Arena: arena, Host: host, shared: arena.NewUnit(), routines: map[any]uintptr{}}
	if err := c.makeRuntime(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close frees the routines. No code of the compiler's may be running.
func (c *Compiler) Close() {
	c.shared.Free()
	c.Arena.Close()
}

// Linker ties a region's code to the rest of its kernel's.
type Linker struct {
	Unit *jit.Unit
	// To gives the link that a jump to an address goes through, and Plain that at which a wave goes on after it has deoptimised.
	To, Plain func(pc uint64) *jit.Link
	// Otherwise is for a wave that fails the guards.
	Otherwise *jit.Link
	// Profile, if set, counts the runs of a region of one node. It pauses at Self.
	Profile *jit.Profile
	Self    *jit.Link
	// Parked gives the owner of the link at which a wave that is parked goes on, at an address.
	Parked func(pc uint64) any
	// Owner is that of the region's checks.
	Owner any
	// Spare is the index of a wave's first spare word.
	Spare uint32
}

// Code is a region that has been installed.
type Code struct {
	Name    string
	Address uintptr
	Bytes   []byte
}

// ErrNoRoom says that a region keeps more values across a Park than a wave has room for.
var ErrNoRoom = errors.New("a parked wave has no room for the region's values")

// failure ends a compilation, by panic.
type failure struct{ error }

// Compile compiles a region, no exit of which is a Fail. The region is of no further use.
func (c *Compiler) Compile(r *ir.Region, linker Linker) (code Code, err error) {
	defer func() {
		switch why := recover().(type) {
		case nil:
		case failure:
			err = why.error
		default:
			panic(why)
		}
	}()
	l := newLowering(c, r, linker)
	l.findUnread()
	l.plan()
	l.findLiveness()
	l.assignCells()
	l.emit()
	if code.Name = fmt.Sprintf("gpu_%x", r.PC); r.Hot {
		code.Name += "_hot"
	}
	object, offsets := l.Finish(), make([]int, len(l.parks))
	for i, p := range l.parks {
		offsets[i] = object.Offset(p.label)
	}
	for _, callout := range l.callouts {
		callout.Detach()
	}
	code.Address, code.Bytes, err = linker.Unit.Install(object.Len(), object.Bytes, code.Name, [...]any{l.callouts, l.parks})
	for i, p := range l.parks {
		p.link.Point(code.Address + uintptr(offsets[i]))
	}
	return code, err
}

// lowering is the state of one compilation.
type lowering struct {
	writer
	compiler *Compiler
	region   *ir.Region
	linker   Linker

	nodes  []node
	values []value     // by ID
	added  []*ir.Value // by the planner; no node lists them
	cells

	node     *node // that is being planned or emitted
	callouts []*jit.Callout
	parks    []park
	// nextScalar and nextSpare are the bytes in use of the frame's scalars, and of the wave's spare ones.
	nextScalar, nextSpare int32
}

// node is what is known of an ir.Node.
type node struct {
	*ir.Node
	stages []*stage
	// edges holds the stage that sets the phis of each successor or, if the node leaves, the wave's registers.
	edges     [2]*stage
	lastCheck int  // the last stage that may deoptimise, or -1
	unrolled  bool // its stages are written out slice by slice
	skips     bool // they cover only the slices from the first active lane to the last
	label     target.Label
	first     target.Reg // those lanes, rounded down
	last      target.Reg
	credit    int
	liveIn    set
	liveOut   set
}

// value is what is known of an ir.Value.
type value struct {
	stage *stage // that computes it
	cells [2]*cell
	// split says that the cells of an I64 hold its halves, as the interpreter has them.
	split bool
	// invariant says that it is a Pack which has a cell.
	invariant bool
	// unread is how many of its last lanes nothing reads. They may hold anything.
	unread int
	// parked says that it is live while the wave is.
	parked bool
	// onVectors says that some stage needs this uniform value in every lane.
	onVectors bool
	reg       target.Reg // of a uniform value
	pair      target.Reg // holds a result of a uniform load, and the next
	room      target.Reg // of a range check
	home      target.Mem // if it lies in memory
	// copies, if set, stand for a value that has no cell, or for the halves of an I64.
	copies [2]*ir.Value
	// leader is the phi that it flows into, and wish one more than the register that it is put in.
	leader     *ir.Value
	wish       uint32
	preferred  [2]*cell // by the values that flow into this phi
	slot       int32    // in the stage that is being emitted
	mark       *stage
	prefetched []int32 // the lines around an address
	// moved is how far a range check has, as found in a node.
	moved   target.Reg
	movedIn *ir.Node
}

func newLowering(c *Compiler, r *ir.Region, linker Linker) *lowering {
	l := &lowering{writer: c.newWriter(r.Lanes, false), compiler: c, region: r, linker: linker, nodes: make([]node, len(r.Nodes))}
	l.values = make([]value, len(r.Values), len(r.Values)+len(r.Values)/4+16)
	for i, n := range r.Nodes {
		l.nodes[i] = node{Node: n, lastCheck: -1, label: l.NewLabel(), credit: -1}
	}
	return l
}

// of is good until the next value is added.
func (l *lowering) of(v *ir.Value) *value { return &l.values[v.ID] }

func (l *lowering) nodeOf(n *ir.Node) *node { return &l.nodes[n.Index] }

// add makes a varying value of the current node from another, and so has no more lanes than that has.
func (l *lowering) add(op ir.Op, t ir.Type, from *ir.Value) *ir.Value {
	v := &ir.Value{Op: op, Type: t, Args: []*ir.Value{from}, Node: l.node.Node, ID: int32(len(l.values))}
	l.values, l.region.Values = append(l.values, value{unread: l.of(from).unread}), append(l.region.Values, v)
	l.added = append(l.added, v)
	return v
}
