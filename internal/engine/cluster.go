package engine

import (
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file runs groups in clusters. Such a job's groups are numbered cluster by cluster, and all of a cluster's have one thread.

// cluster is groups that have a barrier in common. Its masks have a bit for each.
type cluster struct {
	first, started, size uint64 // in the job's order of groups
	signalled, ended     uint32
	// passes holds for each group the waves that have a completion of the barrier yet to wait for.
	passes [amdhsa.MaxClusterGroups]uint32
}

// startInCluster makes g the job's nth group, and tells its waves of their cluster.
func (w *worker) startInCluster(g *group, n uint64) {
	j := w.job
	if w.filling == nil {
		w.filling = &cluster{first: n, size: j.together}
	}
	g.cluster, g.rank = w.filling, uint32(n%j.together)
	if w.filling.started++; w.filling.started == j.together {
		w.filling = nil
	}
	var id [3]uint32 // of the cluster
	index, stride, number, rank := uint64(0), uint64(1), n/j.together, uint64(g.rank)
	for i, groups := range j.counts {
		size := uint64(j.Cluster[i])
		across := uint64(groups) / size
		id[i], index = uint32(number%across), index+stride*(number%across*size+rank%size)
		stride, number, rank = stride*uint64(groups), number/across, rank/size
	}
	w.starter.start(g, j, index)
	for _, state := range g.waves {
		told := &state.Scalars().TTMP
		if told[amdhsa.ClusterTemporary], told[amdhsa.GroupXTemporary] = j.Cluster.Info(g.id), id[0]; j.kernel.WantsRow() {
			told[amdhsa.RowTemporary] = j.kernel.Row(id[1], id[2])
		}
	}
}

// signal counts a group's arrival at the barrier.
func (c *cluster) signal(g *group) lift.Answer {
	if c.signalled>>g.rank&1 != 0 {
		return lift.Answer{Objection: lift.SignalledTwice}
	}
	first := c.signalled == 0
	c.signalled |= 1 << g.rank
	c.settle()
	return lift.Answer{Value: bit(first)}
}

// leave has the barrier no longer wait for a group that has ended.
func (c *cluster) leave(g *group) {
	c.ended |= 1 << g.rank
	c.settle()
}

func (c *cluster) settle() {
	if c.signalled != 0 && c.signalled|c.ended == 1<<c.size-1 {
		c.signalled = 0
		for i := range c.passes {
			c.passes[i] = 1<<wave.MaxWaves - 1
		}
	}
}

func (c *cluster) count() tally {
	return tally{uint8(int(c.size) - bits.OnesCount32(c.ended)), uint8(bits.OnesCount32(c.signalled &^ c.ended))}
}
