package abi

// KFDDebugTrap is the request by which a debugger acts on another process.
const KFDDebugTrap = 0x26

// The operations of a DebugTrap.
const (
	DebugEnable = iota
	DebugDisable
	DebugSendRuntimeEvent
	DebugSetExceptions
	DebugSetLaunchOverride
	DebugSetLaunchMode
	DebugSuspendQueues
	DebugResumeQueues
	DebugSetWatch
	DebugClearWatch
	DebugSetFlags
	DebugQueryEvent
	DebugQueryException
	DebugQueueSnapshot
	DebugDeviceSnapshot
)

// Exceptions is a set of them. The one whose code is n has bit n-1.
type Exceptions uint64

// The exceptions of a queue, of a device and of a process.
const (
	WaveAbort          Exceptions = 1 << 0
	WaveTrap           Exceptions = 1 << 1
	WaveIllegal        Exceptions = 1 << 3
	WaveMemory         Exceptions = 1 << 4
	WaveAperture       Exceptions = 1 << 5
	PacketDimensions   Exceptions = 1 << 15
	PacketGroupMemory  Exceptions = 1 << 16
	PacketCode         Exceptions = 1 << 17
	PacketUnsupported  Exceptions = 1 << 19
	PacketGroupSize    Exceptions = 1 << 20
	PacketVendor       Exceptions = 1 << 22
	QueueNew           Exceptions = 1 << 30
	DeviceQueueDeleted Exceptions = 1 << 31
	DeviceMemory       Exceptions = 1 << 32
	ProcessRuntime     Exceptions = 1 << 47

	OfQueues  Exceptions = 1<<31 - 1
	OfDevices Exceptions = 0x1f << 31
)

// Values in the arguments of a DebugTrap.
const (
	OverrideOr, OverrideReplace                             = 0, 1
	TrapWatch, TrapViolation                                = 1 << 7, 1 << 8
	LaunchNormal, LaunchHalt                                = 0, 1
	WatchLoads, WatchChanges, WatchAtomics, WatchAll        = 0, 1, 2, 3
	PreciseMemory, PreciseArithmetic                        = 1, 2
	QueueFailed, QueueInvalid                        uint32 = 1 << 30, 1 << 31
)

// The structs of the debugger's interface.
type (
	// DebugTrap is for KFDDebugTrap. Args holds the struct of its operation.
	DebugTrap struct {
		PID, Op uint32
		Args    [24]byte
	}
	// DebugSession is for DebugEnable.
	DebugSession struct {
		Exceptions   Exceptions
		Runtime      uint64 // the address of a RuntimeInfo
		Size, Notify uint32
	}
	// RuntimeInfo says whether the runtime has started, and where it lists its code objects.
	RuntimeInfo struct {
		Debug                uint64
		Enabled, Temporaries uint32
	}
	// DebugEvent is for DebugSendRuntimeEvent, DebugSetExceptions and DebugQueryEvent.
	DebugEvent struct {
		Exceptions Exceptions
		GPU, Queue uint32
	}
	// LaunchOverride is for DebugSetLaunchOverride.
	LaunchOverride struct{ Mode, Enabled, Supported uint32 }
	// SuspendQueues is for DebugSuspendQueues.
	SuspendQueues struct {
		Clear Exceptions
		QueueList
	}
	// QueueList is for DebugResumeQueues.
	QueueList struct {
		IDs   uint64
		Count uint32
	}
	// SetWatch is for DebugSetWatch.
	SetWatch struct {
		Address             uint64
		Mode, Mask, GPU, ID uint32
	}
	// ClearWatch is for DebugClearWatch.
	ClearWatch struct{ GPU, ID uint32 }
	// ExceptionQuery is for DebugQueryException.
	ExceptionQuery struct {
		Info                      uint64
		Size, Source, Code, Clear uint32
	}
	// Snapshot is for DebugQueueSnapshot and DebugDeviceSnapshot.
	Snapshot struct {
		Clear       Exceptions
		Entries     uint64
		Count, Size uint32
	}
	// QueueEntry is one queue of a snapshot.
	QueueEntry struct {
		Raised                                        Exceptions
		RingBase, WritePointer, ReadPointer, SaveArea uint64
		ID, GPU, RingSize, Type, SaveSize, _          uint32
	}
	// DeviceEntry is one GPU of a snapshot. Arrays counts those of one die.
	DeviceEntry struct {
		Raised                                                         Exceptions
		LDSBase, LDSLimit, ScratchBase, ScratchLimit, VMBase, VMLimit  uint64
		GPU, Location, Vendor, Device, _, _, _, Firmware, Target       uint32
		SIMDs, Waves, Arrays, ArraysPerEngine, Dies, Capability, Debug uint32
	}
)
