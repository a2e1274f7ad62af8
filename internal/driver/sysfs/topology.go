package sysfs

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/driver/kfd"
	"github.com/softwave-gpu/softwave/internal/gpu"
)

const (
	kfdDir    = "/sys/devices/virtual/kfd"
	nodesDir  = kfdDir + "/kfd/topology/nodes"
	kfdLink   = "/sys/dev/char/240:0" // its numbers are abi.MajorKFD and 0
	namesFile = "/amdgpu.ids"
	vendorAMD = abi.VendorAMD
)

// Values in the topology's properties.
const (
	cap2CopyQueueReset = 1 << 0
	linkPCIe           = 2
	linkXGMI           = 11
	linkEnabled        = 1
	heapSystem         = 0
	heapVisibleVRAM    = 1
	cacheData          = 1 | 8
)

// properties adds a file of names and numbers, given in turn.
func (t *Tree) properties(path string, pairs ...any) {
	var lines []string
	for pair := range slices.Chunk(pairs, 2) {
		lines = append(lines, fmt.Sprintf("%s %v", pair[0], pair[1]))
	}
	t.file(path, strings.Join(lines, "\n"))
}

func (t *Tree) addModule() {
	modules, _ := os.ReadFile("/proc/modules") // a kernel without modules has no such file
	t.file("/proc/modules", string(modules)+"amdgpu 15728640 0 - Live 0x0000000000000000")
	t.file("/sys/module/amdgpu/initstate", "live")
	t.file("/sys/module/amdgpu/refcnt", 0)
	t.file("/sys/module/amdgpu/coresize", 15728640)
	t.file("/sys/module/amdgpu/version", "softwave")
	t.dir("/sys/module/amdgpu/holders")
	t.file("/sys/module/amdgpu/parameters/noretry", map[bool]int{false: -1, true: 0}[t.driver.Devices[0].Model.XNACK()])
	t.file("/sys/module/amdgpu/parameters/cwsr_enable", 1)
	t.file("/dev/kfd", "")
	t.link("/sys/class/kfd/kfd", kfdDir+"/kfd")
	t.file(kfdDir+"/kfd/dev", fmt.Sprintf("%d:0", abi.MajorKFD))
	t.file(kfdDir+"/kfd/uevent", fmt.Sprintf("MAJOR=%d\nMINOR=0\nDEVNAME=kfd", abi.MajorKFD))
	t.link(kfdDir+"/kfd/subsystem", "/sys/class/kfd")
	t.link(kfdLink, kfdDir+"/kfd")
	t.dir(kfdDir + "/kfd/proc")
	m := t.driver.Devices[0].Model
	t.file(namesFile, fmt.Sprintf("1.0.0\n%04X,\t00,\t%s", m.DeviceID, strings.ReplaceAll(m.Name, ",", " ")))
}

// addTopology describes one CPU node, and a node for each GPU.
func (t *Tree) addTopology() {
	devices := t.driver.Devices
	t.file(kfdDir+"/kfd/topology/generation_id", 1)
	t.properties(kfdDir+"/kfd/topology/system_properties", "platform_oem", 0, "platform_id", 0, "platform_rev", 0)
	cpu := nodesDir + "/0"
	cores, firstAPIC := hostCPUs()
	t.file(cpu+"/gpu_id", 0)
	t.file(cpu+"/name", "")
	t.properties(cpu+"/properties", "cpu_cores_count", cores, "simd_count", 0, "mem_banks_count", 1, "caches_count", 0,
		"io_links_count", len(devices), "p2p_links_count", 0, "cpu_core_id_base", firstAPIC, "simd_id_base", 0,
		"max_waves_per_simd", 0, "lds_size_in_kb", 0, "gds_size_in_kb", 0, "num_gws", 0, "wave_front_size", 0, "array_count", 0,
		"simd_arrays_per_engine", 0, "cu_per_simd_array", 0, "simd_per_cu", 0, "max_slots_scratch_cu", 0, "gfx_target_version", 0,
		"num_sdma_engines", 0, "num_sdma_xgmi_engines", 0, "num_sdma_queues_per_engine", 0, "num_cp_queues", 0,
		"vendor_id", 0, "device_id", 0, "location_id", 0, "domain", 0, "drm_render_minor", 0, "hive_id", 0, "max_engine_clk_ccompute", 0)
	t.properties(cpu+"/mem_banks/0/properties", "heap_type", heapSystem, "size_in_bytes", t.driver.HostMemory, "flags", 0, "width", 64, "mem_clk_max", 0)
	t.dir(cpu + "/p2p_links")
	for _, d := range devices {
		t.addLink(fmt.Sprintf("%s/io_links/%d", cpu, d.Index), hostLink(d), 0, d.Index+1, 20)
		t.addNode(d)
	}
}

// hostCPUs counts the host's processors, and gives the ID by which the runtime finds the first one's name.
func hostCPUs() (count int, firstAPIC string) {
	info, _ := os.ReadFile("/proc/cpuinfo")
	firstAPIC = "0"
	for line := range strings.Lines(string(info)) {
		key, value, _ := strings.Cut(line, ":")
		switch key = strings.TrimSpace(key); {
		case key == "processor":
			count++
		case key == "apicid" && count == 1:
			firstAPIC = strings.TrimSpace(value)
		}
	}
	return max(count, 1), firstAPIC
}

func (t *Tree) addLink(dir string, kind, from, to, weight int) {
	t.properties(dir+"/properties", "type", kind, "version_major", 0, "version_minor", 0, "node_from", from, "node_to", to,
		"weight", weight, "min_latency", 0, "max_latency", 0, "min_bandwidth", 32000, "max_bandwidth", 32000,
		"recommended_transfer_size", 0, "flags", linkEnabled)
}

func hostLink(d *gpu.Device) int {
	if d.Model.Integrated {
		return linkXGMI
	}
	return linkPCIe
}

func (t *Tree) hive(d *gpu.Device) uint64 {
	if d.Model.Link != "xgmi" || len(t.driver.Devices) == 1 {
		return 0
	}
	return d.UniqueID() | 0xff
}

func (t *Tree) addNode(d *gpu.Device) {
	m, node := d.Model, d.Index+1
	dir := fmt.Sprintf("%s/%d", nodesDir, node)
	t.file(dir+"/gpu_id", d.ID())
	t.file(dir+"/name", m.Target)

	t.addLink(dir+"/io_links/0", hostLink(d), node, 0, 20)
	t.dir(dir + "/p2p_links")
	links, peerLinks, xgmiEngines := 1, 0, 0
	for _, peer := range t.driver.Devices {
		switch {
		case peer == d:
		case t.hive(d) != 0:
			t.addLink(fmt.Sprintf("%s/io_links/%d", dir, links), linkXGMI, node, peer.Index+1, 15)
			links, xgmiEngines = links+1, 2
		default:
			t.addLink(fmt.Sprintf("%s/p2p_links/%d", dir, peerLinks), linkPCIe, node, peer.Index+1, 40)
			peerLinks++
		}
	}

	firstSIMD, caches := 1<<31+node<<12, 0
	for level, size := range []int{m.L1KiB, m.L2KiB, m.L3KiB} {
		if size > 0 {
			t.properties(fmt.Sprintf("%s/caches/%d/properties", dir, caches), "processor_id_low", firstSIMD, "level", level+1, "size", size,
				"cache_line_size", m.CacheLine, "cache_lines_per_tag", 1, "association", 16, "latency", 0, "type", cacheData, "sibling_map", 1)
			caches++
		}
	}
	t.properties(dir+"/mem_banks/0/properties", "heap_type", heapVisibleVRAM, "size_in_bytes", m.MemoryBytes(), "flags", 0,
		"width", m.MemoryBusBits, "mem_clk_max", m.PeakMemoryMHz())

	arrays := m.ShaderEngines * m.ArraysPerEngine
	t.properties(dir+"/properties", "cpu_cores_count", 0, "simd_count", m.ComputeUnits*m.SIMDsPerCU, "mem_banks_count", 1,
		"caches_count", caches, "io_links_count", links, "p2p_links_count", peerLinks, "cpu_core_id_base", 0, "simd_id_base", firstSIMD,
		"max_waves_per_simd", m.WavesPerSIMD, "lds_size_in_kb", m.LDSPerGroup>>10, "gds_size_in_kb", 0, "num_gws", 64,
		"wave_front_size", m.WaveSize, "array_count", arrays, "simd_arrays_per_engine", m.ArraysPerEngine,
		"cu_per_simd_array", (m.ComputeUnits+arrays-1)/arrays, "simd_per_cu", m.SIMDsPerCU, "max_slots_scratch_cu", 32,
		"gfx_target_version", m.TargetVersion(), "vendor_id", vendorAMD, "device_id", m.DeviceID, "location_id", d.Bus()<<8, "domain", 0,
		"drm_render_minor", abi.FirstRenderMinor+d.Index, "hive_id", t.hive(d), "num_sdma_engines", 2, "num_sdma_xgmi_engines", xgmiEngines,
		"num_sdma_queues_per_engine", 8, "num_cp_queues", 24, "max_engine_clk_fcompute", m.PeakEngineMHz(), "local_mem_size", 0,
		"fw_version", gpu.ComputeFirmware, "capability", kfd.Capability(m), "capability2", cap2CopyQueueReset,
		"debug_prop", kfd.DebugProperties, "sdma_fw_version", gpu.CopyFirmware,
		"unique_id", d.UniqueID(), "num_xcc", m.Dies, "max_engine_clk_ccompute", 0)
}

// listProcesses brings the folder of processes up to date.
func (t *Tree) listProcesses() {
	var now []int
	for _, p := range t.driver.Processes() {
		pid := p.Image.PID
		if now = append(now, pid); slices.Contains(t.listed, pid) {
			continue
		}
		dir := fmt.Sprintf("%s/kfd/proc/%d", kfdDir, pid)
		t.file(dir+"/pasid", p.PASID())
		for _, d := range t.driver.Devices {
			t.liveFile(fmt.Sprintf("%s/vram_%d", dir, d.ID()), func() any { return p.MemoryUsed(d) })
			t.file(fmt.Sprintf("%s/sdma_%d", dir, d.ID()), 0)
			t.file(fmt.Sprintf("%s/stats_%d/cu_occupancy", dir, d.ID()), 0)
			t.file(fmt.Sprintf("%s/queues/%d/gpuid", dir, d.Index), d.ID())
		}
	}
	for _, pid := range t.listed {
		if dir := fmt.Sprintf("%s/kfd/proc/%d", kfdDir, pid); !slices.Contains(now, pid) {
			t.check(os.RemoveAll(t.root + dir))
			for _, d := range t.driver.Devices {
				delete(t.live, fmt.Sprintf("%s/vram_%d", dir, d.ID()))
			}
		}
	}
	t.listed = now
}
