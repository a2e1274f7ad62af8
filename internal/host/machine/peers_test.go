package machine_test

import (
	"encoding/binary"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

func TestHeapsOfTwoProcesses(t *testing.T) {
	t.Parallel()
	expectOutput(t, run(t, "--gpu="+hip63.target, "--gpus=2", hip63.build(t, "heap.hip"), "symmetric"), "ok\n")
}

func TestLinksAndErrorCounts(t *testing.T) {
	t.Parallel()
	query := []string{testkit.Tool(t, "rocm-smi", "rocm-smi"), "--showrasinfo", "all", "--showpagesinfo", "--showreplaycount", "--showclocks"}
	expectMatches(t, run(t, append([]string{"--gpu=gfx90a", "--gpus=2"}, query...)...).Stdout,
		`pcie clock level: 0 \(16.0GT/s x16\)`, `PCIe Replay Count: 0`, `UMC +ENABLED +0 +0`, `XGMI_WAFL +ENABLED +0 +0`, `ATHUB +DISABLED`)
	expectOutput(t, run(t, "--gpus=3", "sh", "-c", "cd /sys/class/drm/card1/device && cat xgmi_error xgmi_port_num ras/gpu_vram_bad_pages"), "0\n02:01 ->  01:01\n02:02 ->  03:02\n")
	own := modelFile(t, "target = \"gfx1100\"\npcie_generation = 3\npcie_lanes = 4\n")
	expectOutput(t, run(t, "--gpu", own, "--gpus=2", "sh", "-c", "cd /sys/class/drm/card1/device && cat max_link_speed current_link_width && test ! -e ras -a ! -e xgmi_error"), "8.0 GT/s PCIe\n4\n")
}

// The offsets are those of rocm_smi_gpu_metrics.h.
func TestMetricsTables(t *testing.T) {
	t.Parallel()
	const absent = 0xffff
	for gpu, fields := range map[string]map[int]uint16{
		"gfx90a": {0: 120, 2: 3<<8 | 1, 4: 40, 40: 1700, 44: 1600, 54: 1700, 58: 1600, 68: 0, 72: absent, 74: 16, 76: 160},
		"gfx942": {0: 2208, 2: 7<<8 | 1, 4: 40, 10: 135, 16: 5325, 68: 16, 70: 320, 72: 16, 96: absent, 112: 0, 136: absent,
			264: absent, 266: 1, 268: 1, 270: absent, 296: 2100, 310: 2100, 336: 1300, 338: 1, 344: 0, 2200: 0},
	} {
		table := []byte(run(t, "--gpu="+gpu, "--gpus=3", "cat", "/sys/class/drm/card1/device/gpu_metrics").Stdout)
		if len(table) != int(fields[0]) {
			t.Fatalf("%s's table has %d bytes", gpu, len(table))
		}
		for offset, want := range fields {
			if got := binary.LittleEndian.Uint16(table[offset:]); got != want {
				t.Errorf("%s has %d at offset %d, want %d", gpu, got, offset, want)
			}
		}
	}
}
