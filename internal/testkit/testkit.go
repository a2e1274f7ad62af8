// Package testkit builds what end-to-end tests run: the softwave binary, and
// programs for it. Results are cached by content under the user's cache folder.
package testkit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

// Missing skips the test for want of something, or fails it if CI=true.
func Missing(t testing.TB, what, remedy string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is missing: %s", what, remedy)
	}
	t.Skipf("%s is missing: %s", what, remedy)
}

// Tool finds a program that the Debian package pkg provides, or calls Missing.
func Tool(t testing.TB, name, pkg string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name, "apt-get install "+pkg)
	}
	return path
}

// Root is the top folder of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

func cacheDir(parts ...string) (string, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		base = os.TempDir()
	}
	dir := filepath.Join(append([]string{base, "softwave"}, parts...)...)
	return dir, os.MkdirAll(dir, 0o755)
}

var buildSoftwave = sync.OnceValues(func() (string, error) {
	// Reading the sources makes `go test` run again when one of them changes.
	sources, err := digestTree(filepath.Join(Root(), "internal"), filepath.Join(Root(), "cmd"), filepath.Join(Root(), "go.mod"))
	if err != nil {
		return "", err
	}
	dir, err := cacheDir("bin")
	if err != nil {
		return "", err
	}
	removeOlder(dir, time.Hour)
	cgo := "0"
	if strings.Contains(os.Getenv("GOFLAGS"), "-race") {
		cgo, sources = "1", sources+"-race"
	}
	return produce(filepath.Join(dir, sources, "softwave"), func(out string) *exec.Cmd {
		cmd := exec.Command("go", "build", "-buildvcs=false", "-o", out, "./cmd/softwave")
		cmd.Dir, cmd.Env = Root(), append(os.Environ(), "CGO_ENABLED="+cgo)
		return cmd
	})
})

// Softwave gives the path of the binary, built from the present sources.
func Softwave(t testing.TB) string {
	t.Helper()
	path, err := buildSoftwave()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Result is what a command did.
type Result struct {
	Stdout, Stderr string
	Code           int
}

func (r Result) String() string {
	return fmt.Sprintf("exit code %d\n-- stdout --\n%s-- stderr --\n%s", r.Code, r.Stdout, r.Stderr)
}

// Run runs softwave with args.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	return Exec(t, Softwave(t), args...)
}

// Exec runs a program. It fails the test if that takes three minutes.
func Exec(t testing.TB, program string, args ...string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "SOFTWAVE_VERIFY=1")
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, 5*time.Second
	err := cmd.Run()
	r := Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || ctx.Err() != nil {
		t.Fatalf("%s %q: %v\n%v", program, args, errors.Join(err, ctx.Err()), r)
	}
	return r
}

// Must gives a function that takes a call's results, and ends the test if the call has failed.
func Must[T any](t testing.TB) func(T, error) T {
	return func(v T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}
