package sysfs

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/gpu"
)

const pciRoot = "/sys/devices/pci0000:e0"

// deviceLinks are the links to a device from folders that the host has too.
func deviceLinks(d *gpu.Device) []string {
	return []string{
		"/sys/bus/pci/devices/" + d.PCIAddress(),
		fmt.Sprintf("/sys/dev/char/%d:%d", abi.MajorDRM, d.Index),
		fmt.Sprintf("/sys/dev/char/%d:%d", abi.MajorDRM, abi.FirstRenderMinor+d.Index),
	}
}

// Nodes gives the paths of a device's card node and render node.
func Nodes(d *gpu.Device) []string {
	return []string{fmt.Sprintf("/dev/dri/card%d", d.Index), fmt.Sprintf("/dev/dri/renderD%d", abi.FirstRenderMinor+d.Index)}
}

// addDevice adds the PCI device, its DRM nodes and its management files.
func (t *Tree) addDevice(d *gpu.Device) {
	m, dir, links := d.Model, pciRoot+"/"+d.PCIAddress(), deviceLinks(d)
	t.link(links[0], dir)
	t.link("/sys/bus/pci/drivers/amdgpu/"+d.PCIAddress(), dir)
	t.link(dir+"/driver", "/sys/bus/pci/drivers/amdgpu")
	t.link(dir+"/subsystem", "/sys/bus/pci")
	for i, path := range Nodes(d) {
		name, minor := filepath.Base(path), i*abi.FirstRenderMinor+d.Index
		node := dir + "/drm/" + name
		t.file(path, "")
		t.file(node+"/dev", fmt.Sprintf("%d:%d", abi.MajorDRM, minor))
		t.file(node+"/uevent", fmt.Sprintf("MAJOR=%d\nMINOR=%d\nDEVNAME=dri/%s\nDEVTYPE=drm_minor", abi.MajorDRM, minor, name))
		t.link(node+"/device", dir)
		t.link(node+"/subsystem", "/sys/class/drm")
		t.link("/sys/class/drm/"+name, node)
		t.link(links[1+i], node)
	}
	vendor, device := fmt.Sprintf("%#04x", vendorAMD), fmt.Sprintf("%#04x", m.DeviceID)
	for name, value := range map[string]any{
		"vendor": vendor, "device": device, "subsystem_vendor": vendor, "subsystem_device": device,
		"revision": "0x00", "class": "0x038000", "numa_node": 0, "irq": 0,
		"resource":     strings.TrimSpace(strings.Repeat("0x0000000000000000 0x0000000000000000 0x0000000000000000\n", 7)),
		"uevent":       fmt.Sprintf("DRIVER=amdgpu\nPCI_CLASS=38000\nPCI_ID=%04X:%04X\nPCI_SLOT_NAME=%s", vendorAMD, m.DeviceID, d.PCIAddress()),
		"product_name": m.Name, "product_number": "softwave", "vbios_version": "softwave",
		"unique_id": fmt.Sprintf("%016x", d.UniqueID()), "serial_number": fmt.Sprintf("%016x", d.UniqueID()),
		"mem_info_vram_total": m.MemoryBytes(), "mem_info_vis_vram_total": m.MemoryBytes(), "mem_info_gtt_total": t.driver.HostMemory,
	} {
		t.file(dir+"/"+name, value)
	}
	for name, version := range map[string]int{"mec": gpu.ComputeFirmware, "mec2": gpu.ComputeFirmware, "sdma": gpu.CopyFirmware, "sdma2": gpu.CopyFirmware} {
		t.file(dir+"/fw_version/"+name+"_fw_version", fmt.Sprintf("0x%08x", version))
	}
	used := func() any { return d.MemoryUsed.Load() }
	t.liveFile(dir+"/mem_info_vram_used", used)
	t.liveFile(dir+"/mem_info_vis_vram_used", used)
	t.liveFile(dir+"/mem_info_gtt_used", func() any { return t.driver.SystemUsed.Load() })
	t.liveFile(dir+"/gpu_busy_percent", func() any { return d.Utilisation() })
	t.addClocks(dir, d)
	t.addLinkStates(dir, d)
	t.addErrorCounts(dir, d)
	t.addSensors(fmt.Sprintf("%s/hwmon/hwmon%d", dir, d.Index), d)
	t.file(dir+"/gpu_metrics", "")
	t.live[dir+"/gpu_metrics"] = func() string { return string(t.metrics(d)) }
	t.file(dir+"/config", "")
	t.live[dir+"/config"] = func() string { return string(configuration(d)) }
}

// configuration is the header of the device's PCI configuration space, which lspci and hwloc read.
func configuration(d *gpu.Device) []byte {
	const class, subsystem = 5, 22 // as 16-bit words
	id := uint16(d.Model.DeviceID)
	return abi.Encode([32]uint16{vendorAMD, id, class: 0x0380, subsystem: vendorAMD, id})
}

func (t *Tree) addClocks(dir string, d *gpu.Device) {
	clocks := map[string]*gpu.ClockDomain{dir + "/pp_dpm_sclk": &d.EngineClock, dir + "/pp_dpm_mclk": &d.MemoryClock}
	for path, clock := range clocks {
		t.liveFile(path, func() any {
			lines := make([]string, len(clock.Levels))
			for i, mhz := range clock.Levels {
				lines[i] = fmt.Sprintf("%d: %dMhz ", i, mhz)
			}
			lines[clock.Level()] += "*"
			return strings.Join(lines, "\n")
		})
		// A program writes the levels that it allows, and the clock runs at the highest.
		t.settings[path] = func(text string) {
			highest := -1
			for field := range strings.FieldsSeq(text) {
				if level, err := strconv.Atoi(field); err == nil && level < len(clock.Levels) {
					highest = max(highest, level)
				}
			}
			clock.SetLevel(highest)
		}
	}
	mode, path := "auto", dir+"/power_dpm_force_performance_level"
	t.liveFile(path, func() any { return mode })
	t.settings[path] = func(text string) {
		switch text {
		case "manual":
		case "auto", "high", "low", "profile_peak", "profile_standard", "perf_determinism":
			for _, clock := range clocks {
				if clock.SetLevel(len(clock.Levels) - 1); text == "low" {
					clock.SetLevel(0)
				}
			}
		default:
			return
		}
		mode = text
	}
}

func (t *Tree) addSensors(dir string, d *gpu.Device) {
	const micro = 1_000_000
	m := d.Model
	t.file(dir+"/name", "amdgpu")
	for i, label := range []string{"edge", "junction", "mem"} {
		t.file(fmt.Sprintf("%s/temp%d_label", dir, i+1), label)
		t.file(fmt.Sprintf("%s/temp%d_input", dir, i+1), 1000*m.TemperatureCelsius)
	}
	t.file(dir+"/in0_label", "vddgfx") // rocm-smi 5 will not start without it
	t.file(dir+"/power1_average", micro*m.PowerWatts)
	t.file(dir+"/power1_cap_min", 0)
	for _, name := range []string{"power1_cap", "power1_cap_max", "power1_cap_default"} {
		t.file(dir+"/"+name, micro*m.PowerCapWatts)
	}
	t.file(dir+"/freq1_label", "sclk")
	t.file(dir+"/freq2_label", "mclk")
	t.liveFile(dir+"/freq1_input", func() any { return micro * d.EngineClock.MHz() })
	t.liveFile(dir+"/freq2_input", func() any { return micro * d.MemoryClock.MHz() })
}
