package abi

// KFDPCSample is the request of AMD's own build of the driver that samples program counters.
const KFDPCSample = 0x85

// The operations of KFDPCSample.
const (
	SampleQuery = iota
	SampleCreate
	SampleDestroy
	SampleStart
	SampleStop
)

// A method of sampling, a unit of intervals, and the flag of a query for all methods and not the one in use.
const (
	SampleHostTrap     = 1
	SampleMicroseconds = 0
	SampleQueryAll     = 1 << 0
)

type (
	// PCSample is for KFDPCSample. Methods points to Count of SampleMethod.
	PCSample struct {
		Methods                               uint64
		Count, Op, GPU, Trace, Flags, Version uint32
	}
	// SampleMethod is a way to sample.
	SampleMethod struct {
		Interval, Least, Most, Flags uint64
		Method, Unit                 uint32
	}
)
