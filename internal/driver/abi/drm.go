package abi

// The DRM requests.
const (
	DRMGetVersion      = 0x00
	DRMGetClient       = 0x05
	DRMCloseGEM        = 0x09
	DRMGetCap          = 0x0c
	DRMPrimeHandleToFD = 0x2d
	DRMPrimeFDToHandle = 0x2e
	DRMCreateGEM       = 0x40
	DRMMmapGEM         = 0x41
	DRMInfo            = 0x45
	DRMMetadataGEM     = 0x46
	DRMMapGEM          = 0x48
	DRMOperateGEM      = 0x50

	DRMCreateSyncobj   = 0xbf
	DRMDestroySyncobj  = 0xc0
	DRMWaitSyncobjs    = 0xc3
	DRMResetSyncobjs   = 0xc4
	DRMSignalSyncobjs  = 0xc5
	DRMWaitTimelines   = 0xca
	DRMQueryTimelines  = 0xcb
	DRMSignalTimelines = 0xcd
)

// The queries of DRMInfo.
const (
	InfoAccelWorking = 0x00
	InfoEngineCount  = 0x03
	InfoFirmware     = 0x0e
	InfoTimestamp    = 0x05
	InfoVRAMUsage    = 0x10
	InfoGTTUsage     = 0x11
	InfoVRAMGTT      = 0x14
	InfoRegister     = 0x15
	InfoDevice       = 0x16
	InfoVisibleUsage = 0x17
	InfoMemory       = 0x19
	InfoVBIOS        = 0x1b
	InfoSensor       = 0x1d
)

// The operations and flags of DRMMapGEM.
const (
	GEMMap      = 1
	GEMUnmap    = 2
	GEMWritable = 1 << 2
)

// The operations of DRMMetadataGEM and DRMOperateGEM.
const (
	GEMSetMetadata = 1
	GEMGetMetadata = 2
	GEMGetCreation = 0
)

// The domains and flags of a GEMCreation.
const (
	GEMDomainGTT  = 2
	GEMDomainVRAM = 4
	GEMCPUAccess  = 1 << 0
	GEMCoherent   = 1 << 13
	GEMUncached   = 1 << 14
)

// The flags for making a sync object, for a query, and for a wait.
const (
	SyncobjSignalled     = 1 << 0
	SyncobjLastSubmitted = 1 << 0

	SyncobjWaitAll       = 1 << 0
	SyncobjWaitForSubmit = 1 << 1
	SyncobjWaitAvailable = 1 << 2
	SyncobjWaitDeadline  = 1 << 3
)

// The arguments of the DRM requests.
type (
	// DRMVersion is for DRMGetVersion. Text is the name, the date and the description.
	DRMVersion struct {
		Major, Minor, Patch, _ int32
		Text                   [3]struct{ Length, Address uint64 }
	}
	// Client is for DRMGetClient.
	Client struct{ Index, Authenticated int32 }
	// Cap is for DRMGetCap.
	Cap struct{ Capability, Value uint64 }
	// Prime is for DRMPrimeHandleToFD and DRMPrimeFDToHandle.
	Prime struct {
		Handle, Flags uint32
		FD            int32
	}
	// MmapGEM is for DRMMmapGEM. A handle goes in, and an offset comes out.
	MmapGEM struct{ Value uint64 }
	// MapGEM is for DRMMapGEM.
	MapGEM struct {
		Handle, _, Operation, Flags uint32
		Address, Offset, Size       uint64
		// Point is submitted to the sync object Timeline once the change is made.
		Point            uint64
		Timeline, Inputs uint32
		InputHandles     uint64
	}
	// MetadataGEM is for DRMMetadataGEM.
	MetadataGEM struct {
		Handle, Operation uint32
		Metadata
	}
	// Metadata is what programs attach to a buffer, for those that import it.
	Metadata struct {
		Flags, Tiling uint64
		Size          uint32
		Data          [256]byte
	}
	// OperateGEM is for DRMOperateGEM.
	OperateGEM struct {
		Handle, Operation uint32
		Value             uint64
	}
	// GEMCreation is the answer to GEMGetCreation.
	GEMCreation struct{ Size, Alignment, Domains, Flags uint64 }
	// Syncobj is for DRMCreateSyncobj and DRMDestroySyncobj.
	Syncobj struct{ Handle, Flags uint32 }
	// Syncobjs is for DRMResetSyncobjs and DRMSignalSyncobjs.
	Syncobjs struct {
		Handles      uint64
		Count, Flags uint32
	}
	// SyncobjPoints is for DRMQueryTimelines and DRMSignalTimelines.
	SyncobjPoints struct {
		Handles, Points uint64
		Count, Flags    uint32
	}
	// WaitSyncobjs is for DRMWaitSyncobjs.
	WaitSyncobjs struct {
		Handles uint64
		SyncobjWait
	}
	// WaitTimelines is for DRMWaitTimelines.
	WaitTimelines struct {
		Handles, Points uint64
		SyncobjWait
	}
	// SyncobjWait is what both kinds of wait have. Timeout is a time on the monotonic clock, in nanoseconds.
	SyncobjWait struct {
		Timeout             int64
		Count, Flags, First uint32
	}
	// Info is for DRMInfo.
	Info struct {
		Result      uint64
		Size, Query uint32
		Operands    [4]uint32
	}
	// Heap is a third of the answer to InfoMemory.
	Heap struct{ Total, Usable, Used, MaxAllocation uint64 }
	// VBIOS is an answer to InfoVBIOS.
	VBIOS struct {
		Name, PartNumber [64]byte
		Version, _       uint32
		VersionText      [32]byte
		Date             [32]byte
	}
	// DeviceInfo is the answer to InfoDevice, as far as softwave fills it in.
	DeviceInfo struct {
		DeviceID, ChipRevision, ExternalRevision, PCIRevision, Family uint32
		ShaderEngines, ArraysPerEngine, CounterKHz                    uint32
		MaxEngineKHz, MaxMemoryKHz                                    uint64
		ComputeUnits, _                                               uint32
		CUBitmap                                                      [16]uint32
		_                                                             [4]uint32
		Flags, VMBase, VMLimit                                        uint64
		VMAlignment, FragmentSize, GARTPageSize, _                    uint32
		VRAMType, VRAMBits                                            uint32
	}
)

// AsPoints gives the same request, with no array of points.
func (s Syncobjs) AsPoints() SyncobjPoints {
	return SyncobjPoints{Handles: s.Handles, Count: s.Count, Flags: s.Flags}
}
