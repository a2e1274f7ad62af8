package amdhsa

import "fmt"

// This file holds what a launch in clusters adds: its packet, and what its waves are told.

// MaxClusterGroups is the most groups that a cluster may have.
const MaxClusterGroups = 16

// Cluster is how many groups a cluster has in each dimension. It is zero for a launch that has no clusters.
type Cluster [3]uint8

// Groups is how many that is in all.
func (c Cluster) Groups() int { return int(c[0]) * int(c[1]) * int(c[2]) }

// Check fails unless a grid of so many threads, in blocks of so many, is a whole number of such clusters.
func (c Cluster) Check(grid [3]uint32, block [3]uint16) error {
	if n := c.Groups(); n == 0 || n > MaxClusterGroups {
		return fmt.Errorf("a cluster of %d groups was asked for; it must have from 1 to %d", n, MaxClusterGroups)
	}
	for i, size := range c {
		if threads := uint32(size) * uint32(block[i]); threads == 0 || grid[i]%threads != 0 {
			return fmt.Errorf("the grid is no whole number of clusters in dimension %c, in which each has %d groups", 'x'+i, size)
		}
	}
	return nil
}

// ClusterTemporary is the trap temporary that holds a wave's Cluster.Info. In a cluster, RowTemporary and GroupXTemporary hold the cluster's ID.
const ClusterTemporary = 6

// The fields of ClusterTemporary. The first two have ClusterFieldBits for each dimension.
const (
	ClusterPlaceShift     = 0  // the group's place in its cluster
	ClusterLastShift      = 12 // that of the last group
	ClusterLastGroupShift = 24 // the number of that group
	ClusterFieldBits      = 4
)

// Info tells a group, which has some ID in the grid, of its place in its cluster.
func (c Cluster) Info(group [3]uint32) uint32 {
	info := uint32(c.Groups()-1) << ClusterLastGroupShift
	for i, size := range c {
		info |= (group[i]%uint32(size)<<ClusterPlaceShift | uint32(size-1)<<ClusterLastShift) << (ClusterFieldBits * i)
	}
	return info
}

// Offsets in hsa_amd_ext_kernel_dispatch_packet_t. Its other fields are where hsa_kernel_dispatch_packet_t has them.
const (
	extendedSetup      = 3
	extendedCountX     = 12
	extendedCountY     = 16
	extendedCountZ     = 18
	extendedCluster    = 20
	extendedHint       = 23
	extendedDependency = 48
)

// ClusterDispatch reads a packet of format VendorDispatch. It fails if the grid is too large to be told in threads.
func (p *Packet) ClusterDispatch() (Dispatch, Cluster, error) {
	d, c := p.Dispatch(), Cluster(p[extendedCluster:])
	d.Dimensions = p[extendedSetup] & 3
	for i, count := range [...]uint32{le.Uint32(p[extendedCountX:]), uint32(le.Uint16(p[extendedCountY:])), uint32(le.Uint16(p[extendedCountZ:]))} {
		if i >= int(d.Dimensions) {
			count, c[i], d.Block[i] = max(count, 1), max(c[i], 1), max(d.Block[i], 1)
		}
		threads := uint64(count) * uint64(c[i]) * uint64(d.Block[i])
		if d.Grid[i] = uint32(threads); threads >= 1<<32 {
			return d, c, fmt.Errorf("the grid is %d threads wide in dimension %c; it must be under 2^32", threads, 'x'+i)
		}
	}
	return d, c, nil
}

// Prerequisite is the signal that a packet of format VendorDispatch waits for. It is zero for none, and for any other packet.
func (p *Packet) Prerequisite() uint64 {
	if p.Type() != PacketVendor || p.VendorFormat() != VendorDispatch {
		return 0
	}
	return le.Uint64(p[extendedDependency:])
}

// InClusters is Packet for a dispatch in clusters, which have passed their Check.
func (d Dispatch) InClusters(c Cluster) *Packet {
	p := d.Packet()
	p[0], p[dispatchSetup], p[extendedSetup], p[extendedHint] = PacketVendor, VendorDispatch, d.Dimensions, 0
	count := func(i int) uint32 { return d.Grid[i] / uint32(d.Block[i]) / uint32(c[i]) }
	le.PutUint32(p[extendedCountX:], count(0))
	le.PutUint16(p[extendedCountY:], uint16(count(1)))
	le.PutUint16(p[extendedCountZ:], uint16(count(2)))
	copy(p[extendedCluster:], c[:])
	return p
}
