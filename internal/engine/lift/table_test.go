package lift

import (
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

func TestStatusNamesWhatIsRefused(t *testing.T) {
	target := isa.Target{Arch: isa.GFX1100, Lanes: 32}
	for name, want := range map[string]string{
		"v_add_f32": "exact", "v_exp_f32": "approximate", "v_interp_p10_f32": "unsupported", "v_no_such": "unsupported",
	} {
		if got := Status(target, name, false); got.Status != want || (got.Detail == "") != (want == "exact") {
			t.Errorf("%s: got %+v, want %s, with a reason unless exact", name, got, want)
		}
	}
}
