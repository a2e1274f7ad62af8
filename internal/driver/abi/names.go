package abi

import "fmt"

// The requests' names in kfd_ioctl.h, drm.h and amdgpu_drm.h, without their prefixes.
// They include those that softwave does not answer.
var (
	kfdNames = map[uint8]string{
		0x01: "GET_VERSION", 0x02: "CREATE_QUEUE", 0x03: "DESTROY_QUEUE", 0x04: "SET_MEMORY_POLICY", 0x05: "GET_CLOCK_COUNTERS",
		0x06: "GET_PROCESS_APERTURES", 0x07: "UPDATE_QUEUE", 0x08: "CREATE_EVENT", 0x09: "DESTROY_EVENT", 0x0a: "SET_EVENT",
		0x0b: "RESET_EVENT", 0x0c: "WAIT_EVENTS", 0x11: "SET_SCRATCH_BACKING_VA", 0x12: "GET_TILE_CONFIG", 0x13: "SET_TRAP_HANDLER",
		0x14: "GET_PROCESS_APERTURES_NEW", 0x15: "ACQUIRE_VM", 0x16: "ALLOC_MEMORY_OF_GPU", 0x17: "FREE_MEMORY_OF_GPU",
		0x18: "MAP_MEMORY_TO_GPU", 0x19: "UNMAP_MEMORY_FROM_GPU", 0x1a: "SET_CU_MASK", 0x1b: "GET_QUEUE_WAVE_STATE",
		0x1c: "GET_DMABUF_INFO", 0x1d: "IMPORT_DMABUF", 0x1e: "ALLOC_QUEUE_GWS", 0x1f: "SMI_EVENTS", 0x20: "SVM",
		0x21: "SET_XNACK_MODE", 0x22: "CRIU_OP", 0x23: "AVAILABLE_MEMORY", 0x24: "EXPORT_DMABUF", 0x25: "RUNTIME_ENABLE",
		0x26: "DBG_TRAP", 0x27: "CREATE_PROCESS", 0x28: "PROFILER", 0x80: "IPC_IMPORT_HANDLE", 0x81: "IPC_EXPORT_HANDLE",
		0x84: "RLC_SPM", 0x85: "PC_SAMPLE",
	}
	drmNames = map[uint8]string{
		0x00: "VERSION", 0x05: "GET_CLIENT", 0x09: "GEM_CLOSE", 0x0a: "GEM_FLINK", 0x0b: "GEM_OPEN", 0x0c: "GET_CAP",
		0x2d: "PRIME_HANDLE_TO_FD", 0x2e: "PRIME_FD_TO_HANDLE",
		0x40: "AMDGPU_GEM_CREATE", 0x41: "AMDGPU_GEM_MMAP", 0x42: "AMDGPU_CTX", 0x43: "AMDGPU_BO_LIST", 0x44: "AMDGPU_CS",
		0x45: "AMDGPU_INFO", 0x46: "AMDGPU_GEM_METADATA", 0x47: "AMDGPU_GEM_WAIT_IDLE", 0x48: "AMDGPU_GEM_VA", 0x49: "AMDGPU_WAIT_CS",
		0x50: "AMDGPU_GEM_OP", 0x51: "AMDGPU_GEM_USERPTR", 0x53: "AMDGPU_VM", 0x56: "AMDGPU_USERQ",
		0xbf: "SYNCOBJ_CREATE", 0xc0: "SYNCOBJ_DESTROY", 0xc1: "SYNCOBJ_HANDLE_TO_FD", 0xc2: "SYNCOBJ_FD_TO_HANDLE",
		0xc3: "SYNCOBJ_WAIT", 0xc4: "SYNCOBJ_RESET", 0xc5: "SYNCOBJ_SIGNAL", 0xca: "SYNCOBJ_TIMELINE_WAIT", 0xcb: "SYNCOBJ_QUERY",
		0xcc: "SYNCOBJ_TRANSFER", 0xcd: "SYNCOBJ_TIMELINE_SIGNAL", 0xcf: "SYNCOBJ_EVENTFD",
	}
)

// String gives the request's name in the kernel's headers, or its number.
func (r Request) String() string {
	prefix, names, file := "AMDKFD_IOC_", kfdNames, "/dev/kfd"
	if r.Type() == TypeDRM {
		prefix, names, file = "DRM_IOCTL_", drmNames, "a DRM node"
	}
	if name, ok := names[r.Number()]; ok {
		return prefix + name
	}
	return fmt.Sprintf("ioctl %#02x of %s", r.Number(), file)
}
