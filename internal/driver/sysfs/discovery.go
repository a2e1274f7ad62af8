package sysfs

import (
	"fmt"
	"strings"

	"github.com/softwave-gpu/softwave/internal/gpu"
)

// This file writes ip_discovery, which gives the version and the registers' addresses of a GPU's parts.
// It has the three parts that a compute queue's packets can reach.

type version [3]int

// partVersions holds those of the graphics core, the copy engine and the bus interface, as Linux's amdgpu_discovery.c knows the cards.
var partVersions = map[string][3]version{
	"gfx900":  {{9, 0, 1}, {4, 0, 0}, {6, 1, 0}},
	"gfx906":  {{9, 4, 0}, {4, 2, 0}, {7, 4, 0}},
	"gfx908":  {{9, 4, 1}, {4, 2, 2}, {7, 4, 1}},
	"gfx90a":  {{9, 4, 2}, {4, 4, 0}, {7, 4, 4}},
	"gfx942":  {{9, 4, 3}, {4, 4, 2}, {7, 9, 0}},
	"gfx950":  {{9, 5, 0}, {4, 4, 5}, {7, 9, 1}},
	"gfx1010": {{10, 1, 10}, {5, 0, 0}, {2, 3, 0}},
	"gfx1030": {{10, 3, 0}, {5, 2, 0}, {3, 3, 0}},
	"gfx1100": {{11, 0, 0}, {6, 0, 0}, {4, 3, 0}},
	"gfx1101": {{11, 0, 3}, {6, 0, 3}, {4, 3, 0}},
	"gfx1102": {{11, 0, 2}, {6, 0, 2}, {4, 3, 1}},
	"gfx1150": {{11, 5, 0}, {6, 1, 0}, {7, 11, 0}},
	"gfx1151": {{11, 5, 1}, {6, 1, 1}, {7, 11, 1}},
	"gfx1200": {{12, 0, 0}, {7, 0, 0}, {6, 3, 1}},
	"gfx1201": {{12, 0, 1}, {7, 0, 1}, {6, 3, 1}},
	"gfx1250": {{12, 1, 0}, {7, 1, 0}, {6, 3, 2}},
}

func (t *Tree) addDiscovery(d *gpu.Device) {
	versions, known := partVersions[d.Model.Target]
	if !known {
		return
	}
	core, copier := []int{0x2000, 0xa000}, []int{0x1260}
	if d.Model.Arch.Generation() >= 10 {
		core = []int{0x1260, 0xa000, 0x1c000, 0x2402c00}
		copier = core
	}
	die := pciRoot + "/" + d.PCIAddress() + "/ip_discovery/die/0"
	t.file(die+"/num_ips", d.Model.Dies+2)
	for i, part := range []struct {
		name          string
		id, instances int
		segments      []int
	}{{"GC", 11, d.Model.Dies, core}, {"SDMA0", 42, 1, copier}, {"NBIF", 108, 1, []int{0, 0x14, 0xd20, 0x10400}}} {
		dir := fmt.Sprintf("%s/%d", die, part.id)
		t.link(die+"/"+part.name, dir)
		var segments []string
		for _, address := range part.segments {
			segments = append(segments, fmt.Sprintf("0x%08X", address))
		}
		for instance := range part.instances {
			for name, value := range map[string]any{
				"hw_id": part.id, "num_instance": instance, "major": versions[i][0], "minor": versions[i][1], "revision": versions[i][2],
				"harvest": "0x0", "num_base_addresses": len(segments), "base_addr": strings.Join(segments, "\n"),
			} {
				t.file(fmt.Sprintf("%s/%d/%s", dir, instance, name), value)
			}
		}
	}
}
