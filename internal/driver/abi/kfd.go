package abi

// The version of the KFD interface that softwave offers.
const (
	KFDMajor = 1
	KFDMinor = 16
)

// The KFD requests.
const (
	KFDGetVersion          = 0x01
	KFDCreateQueue         = 0x02
	KFDDestroyQueue        = 0x03
	KFDSetMemoryPolicy     = 0x04
	KFDGetClockCounters    = 0x05
	KFDUpdateQueue         = 0x07
	KFDCreateEvent         = 0x08
	KFDDestroyEvent        = 0x09
	KFDSetEvent            = 0x0a
	KFDResetEvent          = 0x0b
	KFDWaitEvents          = 0x0c
	KFDSetScratchBackingVA = 0x11
	KFDGetTileConfig       = 0x12
	KFDSetTrapHandler      = 0x13
	KFDGetApertures        = 0x14
	KFDAcquireVM           = 0x15
	KFDAllocMemory         = 0x16
	KFDFreeMemory          = 0x17
	KFDMapMemory           = 0x18
	KFDUnmapMemory         = 0x19
	KFDSetCUMask           = 0x1a
	KFDGetDMABufInfo       = 0x1c
	KFDImportDMABuf        = 0x1d
	KFDAllocQueueGWS       = 0x1e
	KFDSVM                 = 0x20
	KFDSetXnackMode        = 0x21
	KFDAvailableMemory     = 0x23
	KFDExportDMABuf        = 0x24
	KFDRuntimeEnable       = 0x25
	KFDImportIPC           = 0x80
	KFDExportIPC           = 0x81
	KFDOldDebugger         = 0x82
)

// Queue types.
const (
	QueuePM4          = 0
	QueueSDMA         = 1
	QueueAQL          = 2
	QueueSDMAXGMI     = 3
	QueueSDMAByEngine = 4
)

// Allocation flags.
const (
	AllocVRAM     = 1 << 0
	AllocGTT      = 1 << 1
	AllocUserPtr  = 1 << 2
	AllocDoorbell = 1 << 3
	AllocMMIO     = 1 << 4
	AllocUncached = 1 << 25
	AllocCoherent = 1 << 26
	AllocPublic   = 1 << 29
	AllocWritable = 1 << 31
)

// The operations of KFDSVM.
const (
	SVMSet = iota
	SVMGet
)

// The types of an SVMAttribute. The first two take a location, and the next three a GPU's ID.
const (
	SVMPreferred = iota
	SVMPrefetched
	SVMAccess
	SVMAccessInPlace
	SVMNoAccess
	SVMSetFlags
	SVMClearFlags
	SVMGranularity
)

// The locations that are no GPU's ID, and the flags of pages.
const (
	SVMHost    = 0
	SVMNowhere = 0xffffffff

	SVMHostAccess       = 1 << 0
	SVMCoherent         = 1 << 1
	SVMReadOnly         = 1 << 3
	SVMExtendedCoherent = 1 << 7
)

// The bits of a RuntimeEnable's mode and capabilities.
const (
	RuntimeEnabled  = 1 << 0
	DriverDumpsCore = 1 << 31
)

// Event types, and limits.
const (
	EventSignal   = 0
	EventHardware = 3
	EventDebug    = 5
	EventMemory   = 8

	SignalEventLimit = 4096
	WaitComplete     = 0
	WaitTimeout      = 1
	WaitFail         = 2
	WaitForever      = 0xffffffff
)

// The arguments of the KFD requests.
type (
	// Version is for KFDGetVersion.
	Version struct{ Major, Minor uint32 }
	// ID is for the requests that name one queue or event.
	ID struct{ ID, _ uint32 }
	// CreateQueue is for KFDCreateQueue.
	CreateQueue struct {
		RingBase, WritePointer, ReadPointer, DoorbellOffset uint64
		RingSize, GPU, Type, Percentage, Priority, ID       uint32
		_                                                   [2]uint64
		SaveArea                                            uint64 // begins with a SaveArea
		SaveSize, StackSize                                 uint32 // of one die's part of that
	}
	// SaveArea is the header of a queue's context save area. It says where the runtime wants to hear of exceptions.
	SaveArea struct {
		_       [6]uint32
		Payload uint64
		Event   uint32
	}
	// RuntimeEnable is for KFDRuntimeEnable.
	RuntimeEnable struct {
		Debug              uint64
		Mode, Capabilities uint32
	}
	// UpdateQueue is for KFDUpdateQueue.
	UpdateQueue struct {
		RingBase                           uint64
		ID, RingSize, Percentage, Priority uint32
	}
	// CUMask is for KFDSetCUMask.
	CUMask struct {
		Queue, Bits uint32
		Mask        uint64
	}
	// QueueGWS is for KFDAllocQueueGWS.
	QueueGWS struct{ Queue, Count, First, _ uint32 }
	// Policy is for KFDSetMemoryPolicy and KFDSetTrapHandler, which both have two addresses and a GPU.
	Policy struct {
		Addresses [2]uint64
		GPU       uint32
	}
	// GPUValue is for KFDSetScratchBackingVA and KFDAvailableMemory.
	GPUValue struct {
		Value  uint64
		GPU, _ uint32
	}
	// ClockCounters is for KFDGetClockCounters.
	ClockCounters struct {
		GPUClock, CPUClock, SystemClock, SystemHz uint64
		GPU, _                                    uint32
	}
	// TileConfig is for KFDGetTileConfig.
	TileConfig struct {
		Tiles, MacroTiles                                      uint64
		NumTiles, NumMacroTiles, GPU, AddrConfig, Banks, Ranks uint32
	}
	// GetApertures is for KFDGetApertures.
	GetApertures struct {
		Apertures uint64
		Count, _  uint32
	}
	// Apertures is an element of what GetApertures points to.
	Apertures struct {
		LDSBase, LDSLimit, ScratchBase, ScratchLimit, VMBase, VMLimit uint64
		GPU, _                                                        uint32
	}
	// AcquireVM is for KFDAcquireVM.
	AcquireVM struct{ FD, GPU uint32 }
	// SVM is for KFDSVM. Count attributes follow it.
	SVM struct {
		Start, Size uint64
		Op, Count   uint32
	}
	// SVMAttribute is one of those.
	SVMAttribute struct{ Type, Value uint32 }
	// XnackMode is for KFDSetXnackMode. A negative value asks.
	XnackMode struct{ Enabled int32 }
	// AllocMemory is for KFDAllocMemory. MmapOffset brings the address of a user pointer.
	AllocMemory struct {
		Address, Size, Handle, MmapOffset uint64
		GPU, Flags                        uint32
	}
	// FreeMemory is for KFDFreeMemory.
	FreeMemory struct{ Handle uint64 }
	// MapMemory is for KFDMapMemory and KFDUnmapMemory.
	MapMemory struct {
		Handle, GPUs uint64
		Count, Done  uint32
	}
	// DMABufInfo is for KFDGetDMABufInfo.
	DMABufInfo struct {
		Size, Metadata               uint64
		MetadataSize, GPU, Flags, FD uint32
	}
	// ImportDMABuf is for KFDImportDMABuf.
	ImportDMABuf struct {
		Address, Handle uint64
		GPU, FD         uint32
	}
	// ExportDMABuf is for KFDExportDMABuf.
	ExportDMABuf struct {
		Handle    uint64
		Flags, FD uint32
	}
	// ExportIPC is for KFDExportIPC.
	ExportIPC struct {
		Handle     uint64
		Name       [16]byte
		GPU, Flags uint32
	}
	// ImportIPC is for KFDImportIPC.
	ImportIPC struct {
		Handle, Address, MmapOffset uint64
		Name                        [16]byte
		GPU, Flags                  uint32
	}
	// CreateEvent is for KFDCreateEvent. Page brings the handle of the mailboxes' memory, once.
	CreateEvent struct {
		Page                                     uint64
		Trigger, Type, AutoReset, Node, ID, Slot uint32
	}
	// WaitEvents is for KFDWaitEvents. Timeout is in milliseconds.
	WaitEvents struct {
		Events                      uint64
		Count, All, Timeout, Result uint32
	}
	// HardwareException is what a waiter learns from a hardware event. Zeros stand for a hang that has lost no memory.
	HardwareException struct{ ResetType, ResetCause, MemoryLost, GPU uint32 }
	// MemoryException is what a waiter learns from a memory event.
	MemoryException struct {
		NotPresent, ReadOnly, NoExecute, Imprecise uint32
		Address                                    uint64
		GPU, ErrorType                             uint32
	}
)

// The layout of an element of what WaitEvents points to. It begins with the
// event's age, or with a MemoryException.
const (
	EventDataSize = 48
	EventDataID   = 40
)
