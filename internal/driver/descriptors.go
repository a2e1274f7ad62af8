package driver

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// Tools such as amd-smi find who uses a GPU by looking at every process's
// descriptors in /proc. This file makes those for devices look the part.

// descriptorPath takes /proc/PID/FOLDER/FD apart.
func descriptorPath(path, folder string) (pid, fd int, ok bool) {
	rest, ok := strings.CutPrefix(path, "/proc/")
	if !ok {
		return 0, 0, false
	}
	process, descriptor, _ := strings.Cut(rest, "/"+folder+"/")
	pid, err := strconv.Atoi(process)
	if err == nil {
		fd, err = strconv.Atoi(strings.TrimPrefix(descriptor, "/"))
	}
	return pid, fd, err == nil
}

func (d *Driver) resolveDescriptor(path string) (supervisor.Node, bool) {
	if pid, fd, ok := descriptorPath(path, "fdinfo"); ok {
		return supervisor.Node{Path: path}, unix.Major(d.deviceOf(pid, fd)) == abi.MajorDRM
	}
	if pid, fd, ok := descriptorPath(path, "fd"); ok {
		device := d.deviceOf(pid, fd)
		for name, number := range d.devices {
			if number == device {
				return supervisor.Node{Path: path, Device: device, Link: name}, true
			}
		}
	}
	// A descriptor, or a process's folder, may also be one of the generated files.
	if _, _, ok := descriptorPath(path, "fd"); ok || strings.HasPrefix(path, "/proc/") && strings.HasSuffix(path, "/cwd") {
		file, _ := os.Readlink(path)
		name, ours := d.tree.NameOf(file)
		return supervisor.Node{Path: path, Link: name}, ours
	}
	return supervisor.Node{}, false
}

// describe gives the fdinfo of a descriptor for a DRM node.
func (d *Driver) describe(pid, fd int) string {
	info, _ := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/%d", pid, fd)) // empty if it has just been closed
	index := int(unix.Minor(d.deviceOf(pid, fd)) % abi.FirstRenderMinor)
	for _, p := range d.kfd.Processes() {
		if p.Image.PID == pid && index < len(d.kfd.Devices) {
			device := d.kfd.Devices[index]
			info = fmt.Appendf(info, "drm-driver:\tamdgpu\ndrm-client-id:\t%d\npasid:\t%d\ndrm-pdev:\t%s\ndrm-memory-vram:\t%d KiB\n",
				pid*len(d.kfd.Devices)+index, p.PASID(), device.PCIAddress(), p.MemoryUsed(device)>>10)
		}
	}
	return string(info)
}
