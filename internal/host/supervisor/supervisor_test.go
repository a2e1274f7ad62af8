package supervisor

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

// standIn is a Handler that shows one real file as /imaginary/file, and as /imaginary/device.
type standIn struct{ backing string }

func (s standIn) Resolve(path string) (Node, bool) {
	if path == "/imaginary/device" {
		return Node{Path: s.backing, Device: unix.Mkdev(0x12, 0x34)}, true
	}
	return Node{Path: s.backing}, path == "/imaginary/file"
}

func (standIn) Follow(path string, _ bool) (string, bool)     { return path, false }
func (standIn) MayMean(string) bool                           { return true }
func (standIn) NameOf(file string) (string, bool)             { return file, false }
func (standIn) Entries(string) []string                       { return nil }
func (standIn) StandIn(string) string                         { return "" }
func (standIn) Open(_ *Call, n Node, _ int) (*os.File, error) { return os.Open(n.Path) }
func (standIn) DeviceOf(*Call, int) uint64                    { return 0 }

func (standIn) Remapping(int, func() []Change) func() { return nil }

func (standIn) Ioctl(c *Call, fd int, _ uint32, arg uint64) { c.Return(fd+int(arg), nil) }

// What the test's executable does when it is given one of these words.
const superviseCommand, ioctlCommand = "supervise", "ioctl"

// answeredType is the type of the ioctls that the handler gets.
const answeredType = 'Z'

// A process can supervise only one program, so the tests run their own executable again for each.
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) > 3 && os.Args[1] == superviseCommand:
		runtime.GOMAXPROCS(2)
		if p, err := Start(Options{Args: os.Args[3:], Env: os.Environ(), Handler: standIn{os.Args[2]}, IoctlTypes: []byte{answeredType}}); err != nil {
			fmt.Println(err)
		} else {
			fmt.Println(p.Wait())
		}
	case len(os.Args) == 3 && os.Args[1] == ioctlCommand:
		const oneByte = 1 << 16
		result, _, errno := unix.Syscall(unix.SYS_IOCTL, 1, oneByte|uintptr(os.Args[2][0])<<8, 41)
		fmt.Println(int(result), errno == unix.ENOTTY)
	default:
		m.Run()
	}
}

func TestWhatAShellSees(t *testing.T) {
	backing := filepath.Join(t.TempDir(), "backing")
	if err := os.WriteFile(backing, []byte("contents\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct{ script, want string }{
		"its own exit code":       {"exit 7", "7 []"},
		"128 and a signal":        {"kill -KILL $$", "137 []"},
		"the handler's file":      {"read line </imaginary/file; echo $line", "contents\n0 []"},
		"the same in descendants": {"env -i /bin/sh -c 'cat /imaginary/file'", "contents\n0 []"},
		"a relative path":         {"cd /; cat imaginary/file", "contents\n0 []"},
		"its size":                {"stat -c %s /imaginary/file", "9\n0 []"},
		"a device":                {"test -c /imaginary/device && stat -c %t:%T /imaginary/device", "12:34\n0 []"},
		"the host's other files":  {"test -e /imaginary/other || cat " + backing, "contents\n0 []"},
		"the handler's ioctls":    {os.Args[0] + " ioctl Z", "42 false\n0 []"},
		"the kernel's ioctls":     {os.Args[0] + " ioctl Y", "-1 true\n0 []"},
		"an orphan that ends":     {"(sleep 0.1; cat /imaginary/file) &", "contents\n0 []"},
		"an orphan that does not": {"sleep 600 &", "0 [sleep]"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if r := testkit.Exec(t, os.Args[0], superviseCommand, backing, "/bin/sh", "-c", c.script); strings.TrimSpace(r.Stdout) != c.want {
				t.Errorf("want %q, got %v", c.want, r)
			}
		})
	}
}

func TestAMissingProgramIsToldFromOneThatCannotRun(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("data", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for program, c := range map[string]struct {
		notFound bool
		text     string
	}{"./absent": {true, "no such file"}, "./data": {false, "permission denied"}, "data": {true, "did you mean ./data?"}} {
		_, err := LookPath(program)
		if e, ok := err.(*ExecError); !ok || e.NotFound() != c.notFound || !strings.Contains(e.Error(), c.text) { //nolint:errorlint // LookPath promises the type
			t.Errorf("%s: got %v", program, err)
		}
	}
}

func TestAnImageEndsWhenItsProcessRunsAnotherExecutable(t *testing.T) {
	cmd := exec.Command("/bin/sh", "-c", "echo; read line; exec /bin/sh -c 'echo; read line'")
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = in.Close(), cmd.Wait() }()
	awaitShell := func() { testkit.Must[int](t)(out.Read(make([]byte, 1))) }
	awaitShell()
	image := testkit.Must[*Image](t)(OpenImage(cmd.Process.Pid))
	defer image.Close()
	if !image.Live() || !image.Has(image.PID) || image.Has(os.Getpid()) {
		t.Error("the image is not that of the running shell")
	}
	testkit.Must[int](t)(in.Write([]byte("\n")))
	if awaitShell(); image.Live() {
		t.Error("the image has outlived an exec")
	}
	image.Signal(unix.SIGKILL)
	if image.Wait(); !isDead(image.PID) {
		t.Error("Wait returned before the process had ended")
	}
}
