package doctor

import "testing"

func TestKernelVersions(t *testing.T) {
	for release, want := range map[string]Verdict{"4.18.0-553.el8": Limited, "5.4.0-216-generic": Limited, "5.9.0": Fine, "5.10.0-33-amd64": Fine, "6.1.0": Fine} {
		if got := examineKernel(release); got.Verdict != want {
			t.Errorf("%s: %v", release, got)
		}
	}
}
