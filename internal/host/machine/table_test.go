package machine_test

import (
	"runtime"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

func TestTheRuntimesTable(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the libraries are for x86-64")
	}
	dir := testkit.ROCm63(t) + "/lib"
	program := host(t, "table.cpp", "-Wl,--no-as-needed", dir+"/libhsa-runtime64.so.1", "-Wl,-rpath,"+dir, "-Wl,--allow-shlib-undefined")
	for _, c := range []struct{ name, gpu, want string }{
		{"two_sizes", "gfx942", "ok\n"},
		{"shrunk", "gfx942", "ok\n"},
		{"in_threads", "gfx942", "ok\n"},
		{"first_engines", "gfx942", "3 ok\n"},
		{"first_engines", "gfx90a", "2 ok\n"},
	} {
		for _, command := range []string{"run", "check"} { // under check, the other library has stubs too
			if r := testkit.Run(t, command, "--gpu", c.gpu, "--", program, c.name); r.Stdout != c.want {
				t.Errorf("%s of %s on %s: want %q\n%v", command, c.name, c.gpu, c.want, r)
			}
		}
	}
}
