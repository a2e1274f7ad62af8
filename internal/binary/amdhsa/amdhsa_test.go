package amdhsa

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

// fromLLVM has llvm-mc make a descriptor. The directives are without their .amdhsa_, and commas separate them.
func fromLLVM(t *testing.T, a isa.Arch, lanes int, directives string) *Descriptor {
	t.Helper()
	cmd := exec.Command(testkit.Tool(t, "llvm-mc-22", "llvm-22"), "-triple=amdgcn-amd-amdhsa", "-mcpu="+a.String(),
		fmt.Sprint("-mattr=+wavefrontsize", lanes), "-filetype=obj")
	cmd.Stdin = strings.NewReader("k: s_endpgm\n.rodata\n.amdhsa_kernel k\n.amdhsa_" +
		strings.ReplaceAll(directives, ", ", "\n.amdhsa_") + "\n.end_amdhsa_kernel\n")
	cmd.Stderr = os.Stderr
	file := testkit.Must[*elf.File](t)(elf.NewFile(bytes.NewReader(testkit.Must[[]byte](t)(cmd.Output()))))
	return (*Descriptor)(testkit.Must[[]byte](t)(file.Section(".rodata").Data()))
}

func TestDescriptorsOfLLVM(t *testing.T) {
	for _, a := range isa.Archs() {
		for _, lanes := range a.WaveSizes() {
			directives := "next_free_vgpr 48, next_free_sgpr 40, group_segment_fixed_size 100, private_segment_fixed_size 200, kernarg_size 300, " +
				"user_sgpr_queue_ptr 1, user_sgpr_dispatch_id 1, system_vgpr_workitem_id 1, float_round_mode_16_64 2, fp16_overflow 1"
			vectors, accumulators, scalars := uint32(48), uint32(0), uint32(128)
			switch a {
			case isa.GFX908:
				vectors, accumulators = 96, 48
			case isa.GFX90A, isa.GFX942, isa.GFX950:
				directives, accumulators = directives+", accum_offset 20", 20
			default:
			}
			mode := uint32(2<<2 | 3<<6 | 1<<23) // LLVM keeps the subnormals of f16 and f64 unless it is told otherwise
			if a.Generation() < 12 {
				mode |= 3 << 8 // and sets DX10_CLAMP and IEEE
			}
			if a.Generation() == 9 {
				scalars = 48
			}
			d := fromLLVM(t, a, lanes, directives)
			count, first := d.VectorRegisters(a)
			got := []uint32{uint32(d.Lanes(a)), count, first, d.ScalarRegisters(a), d.Get(GroupSize), d.Get(PrivateSize), d.Get(KernargSize),
				d.UserSGPRs(a), uint32(d.ThreadIDs()), d.Mode(a)}
			if want := []uint32{uint32(lanes), vectors, accumulators, scalars, 100, 200, 300, 4, 2, mode}; !slices.Equal(got, want) {
				t.Errorf("%v, %d lanes: got %v, want %v", a, lanes, got, want)
			}
			if words := d.AppendUserData(nil, &UserData{Packet: 9, Queue: 2<<32 | 1, DispatchID: 4<<32 | 3}); !slices.Equal(words, []uint32{1, 2, 3, 4}) {
				t.Errorf("%v: the user SGPRs are %v", a, words)
			}
			if register, number := d.ReservedBit(a); register != "" {
				t.Errorf("%v: LLVM sets bit %d of %s", a, number, register)
			}
		}
	}
}

// TestSystemSGPRs follows the table "SGPR Register Set Up Order" of AMDGPUUsage.
func TestSystemSGPRs(t *testing.T) {
	const common = "next_free_vgpr 8, next_free_sgpr 8, user_sgpr_kernarg_segment_ptr 1, system_sgpr_workgroup_id_z 1, system_sgpr_workgroup_info 1, "
	for _, c := range []struct {
		arch    isa.Arch
		scratch string
		want    SystemSGPRs
	}{
		{isa.GFX1030, "system_sgpr_private_segment_wavefront_offset 1", SystemSGPRs{[3]int{2, Absent, 3}, 4, 5, 6}},
		{isa.GFX1100, "enable_private_segment 1", SystemSGPRs{[3]int{2, Absent, 3}, 4, Absent, 5}},
		{isa.GFX1200, "enable_private_segment 1", SystemSGPRs{[3]int{Absent, Absent, Absent}, 2, Absent, 3}},
	} {
		if got := fromLLVM(t, c.arch, 32, common+c.scratch).SystemSGPRs(c.arch); got != c.want {
			t.Errorf("%v: got %+v, want %+v", c.arch, got, c.want)
		}
	}
}

// TestOffsetsOfTheHeaders has a compiler check each offset against ROCr's headers.
func TestOffsetsOfTheHeaders(t *testing.T) {
	if _, err := os.Stat("/usr/include/hsa/amd_hsa_queue.h"); err != nil {
		testkit.Missing(t, "ROCr's headers", "apt-get install libhsa-runtime-dev")
	}
	source := "#include <hsa/amd_hsa_queue.h>\n#include <hsa/amd_hsa_signal.h>\n#include <stddef.h>\ntypedef hsa_kernel_dispatch_packet_t dispatch;\n"
	for expression, value := range map[string]int{
		"sizeof(dispatch)":                                        PacketSize,
		"offsetof(dispatch, setup)":                               dispatchSetup,
		"offsetof(dispatch, workgroup_size_x)":                    dispatchBlock,
		"offsetof(dispatch, grid_size_x)":                         dispatchGrid,
		"offsetof(dispatch, private_segment_size)":                dispatchPrivateSize,
		"offsetof(dispatch, group_segment_size)":                  dispatchGroupSize,
		"offsetof(dispatch, kernel_object)":                       dispatchDescriptor,
		"offsetof(dispatch, kernarg_address)":                     dispatchKernarg,
		"offsetof(amd_queue_t, group_segment_aperture_base_hi)":   QueueSharedAperture,
		"offsetof(amd_queue_t, private_segment_aperture_base_hi)": QueuePrivateAperture,
		"offsetof(amd_queue_t, read_dispatch_id)":                 QueueReadIndex,
		"offsetof(amd_queue_t, queue_inactive_signal)":            QueueInactiveSignal,
		"offsetof(amd_signal_t, value)":                           SignalValue,
		"offsetof(amd_signal_t, event_mailbox_ptr)":               SignalMailbox,
		"offsetof(amd_signal_t, event_id)":                        SignalEventID,
		"offsetof(amd_signal_t, start_ts)":                        SignalStart,
		"offsetof(amd_signal_t, end_ts)":                          SignalEnd,
		"HSA_PACKET_TYPE_KERNEL_DISPATCH":                         PacketDispatch,
		"HSA_PACKET_TYPE_BARRIER_AND":                             PacketBarrierAnd,
		"HSA_PACKET_TYPE_BARRIER_OR":                              PacketBarrierOr,
		"1 << HSA_PACKET_HEADER_BARRIER":                          HeaderBarrier,
		"HSA_SIGNAL_CONDITION_LT":                                 int(Less),
	} {
		source += fmt.Sprintf("static_assert(%s == %d);\n", expression, value)
	}
	cmd := exec.Command(testkit.Tool(t, "clang++-22", "clang-22"), "-fsyntax-only", "-xc++", "-")
	cmd.Stdin = strings.NewReader(source)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
