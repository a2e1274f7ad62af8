package check

import (
	"flag"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

var header = flag.String("header", "/usr/include/hip/hip_runtime_api.h", "the header of HIP to compare the followed functions with")

// streamArgument is where the x86-64 calling convention puts a function's stream, as an index of interpose.Call.Args.
func streamArgument(parameters string) int {
	registers, stack := 0, 6
	for p := range strings.SplitSeq(parameters, ",") {
		at := &registers
		if registers == 6 {
			at = &stack
		}
		switch words := strings.Fields(p); {
		case strings.Contains(p, "*"):
			*at++
		case slices.Contains(words, "hipStream_t"):
			return *at
		case slices.Contains(words, "hipPitchedPtr"):
			stack += 4
		case slices.Contains(words, "hipExtent"):
			stack += 3
		default:
			*at++
		}
	}
	return nullStream
}

func TestEveryCopyAndLaunchOfTheHeaderIsFollowed(t *testing.T) {
	text, err := os.ReadFile(*header)
	if err != nil {
		testkit.Missing(t, *header, "apt-get install libamdhip64-dev")
	}
	setup := interpose.Setup{Functions: map[string]interpose.Function{}}
	New(Options{}).Starting(&setup)
	shapes := map[string]copyShape{}
	for names, shape := range copyShapes {
		for name := range strings.FieldsSeq(names) {
			shapes[strings.TrimSuffix(name, "*")] = shape
		}
	}
	found := regexp.MustCompile(`(?m)^hipError_t (hip(?:Drv|Ext|Module|Hcc|Graph)?(Memcpy|Memset|Launch)\w*)\(([^;{]*);`).FindAllStringSubmatch(string(text), -1)
	if len(found) < 40 {
		t.Fatalf("the header has only %d such functions", len(found))
	}
	for _, m := range found {
		switch name := m[1]; {
		case strings.Contains(name, "Node"):
		case setup.Functions[name] == nil:
			t.Errorf("%s is not followed", name)
		case m[2] != "Launch" && shapes[name].stream != streamArgument(m[3]):
			t.Errorf("%s has its stream in argument %d, not %d", name, streamArgument(m[3]), shapes[name].stream)
		}
	}
}
