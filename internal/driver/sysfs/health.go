package sysfs

import (
	"fmt"
	"os"
	"strings"

	"github.com/softwave-gpu/softwave/internal/gpu"
)

// This file holds what monitors read of a device's links and errors, in the forms that Linux's amdgpu gives.
// A virtual device has no errors. Its traffic is not counted, so the files for that are left out.

// pcieRate is a generation's transfers a second, in units of 0.1 GT/s.
func pcieRate(generation int) int { return [...]int{1: 25, 50, 80, 160, 320, 640}[generation] }

// xgmiPorts is how many a device has. The first leads to the host, if anywhere.
const xgmiPorts = 8

// xgmiPort is the one by which a device reaches another.
func xgmiPort(from, to *gpu.Device) int {
	if to.Index < from.Index {
		return to.Index + 1
	}
	return to.Index
}

// xgmiPeers lists the devices that one is linked to.
func (t *Tree) xgmiPeers(d *gpu.Device) (peers []*gpu.Device) {
	for _, peer := range t.driver.Devices {
		if peer != d && t.hive(d) != 0 {
			peers = append(peers, peer)
		}
	}
	return peers
}

func (t *Tree) addLinkStates(dir string, d *gpu.Device) {
	rate, lanes := float64(pcieRate(d.Model.PCIeGeneration))/10, d.Model.PCIeLanes
	for _, which := range []string{"/max", "/current"} {
		t.file(dir+which+"_link_speed", fmt.Sprintf("%.1f GT/s PCIe", rate))
		t.file(dir+which+"_link_width", lanes)
	}
	t.file(dir+"/pp_dpm_pcie", fmt.Sprintf("0: %.1fGT/s, x%d *", rate, lanes))
	t.file(dir+"/pcie_replay_count", 0)
	var ports []string
	for _, peer := range t.xgmiPeers(d) {
		ports = append(ports, fmt.Sprintf("%02x:%02x ->  %02x:%02x", d.Index+1, xgmiPort(d, peer), peer.Index+1, xgmiPort(peer, d)))
	}
	if ports == nil {
		return
	}
	for name, value := range map[string]any{
		"xgmi_error": 0, "xgmi_device_id": d.UniqueID(), "xgmi_physical_id": d.Index,
		"xgmi_hive_info/xgmi_hive_id": t.hive(d), "xgmi_port_num": strings.Join(ports, "\n"),
	} {
		t.file(dir+"/"+name, value)
	}
}

// addErrorCounts is for a device that has ECC.
func (t *Tree) addErrorCounts(dir string, d *gpu.Device) {
	if !d.Model.SRAMECC {
		return
	}
	blocks, enabled := map[string]int{"umc": 0, "sdma": 1, "gfx": 2, "mmhub": 3, "pcie_bif": 5, "hdp": 6}, 0 // with their bits in the mask
	if d.Model.Link == "xgmi" {
		blocks["xgmi_wafl"] = 7
	}
	for name, bit := range blocks {
		enabled |= 1 << bit
		t.file(dir+"/ras/"+name+"_err_count", "ue: 0\nce: 0") // rocm-smi 5 aborts at a third line, which newer kernels have
	}
	t.file(dir+"/ras/features", fmt.Sprintf("feature mask: %#x", enabled))
	t.check(os.WriteFile(t.root+dir+"/ras/gpu_vram_bad_pages", nil, 0o444))
}
