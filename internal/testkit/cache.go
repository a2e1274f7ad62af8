package testkit

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Compile runs `compiler args... source -o OUT` unless the result is cached, and
// gives OUT. The cache key covers the compiler, the arguments, the source and
// the headers beside it.
func Compile(t testing.TB, compiler, source string, args ...string) string {
	t.Helper()
	return compile(t, compiler, source, args, nil)
}

func compile(t testing.TB, compiler, source string, before, after []string) string {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	source, err := filepath.Abs(source)
	check(err)
	info, err := os.Stat(compiler)
	check(err)
	inputs := []string{source}
	for _, pattern := range []string{"*.h", "*.hpp", "*.inc"} {
		headers, err := filepath.Glob(filepath.Join(filepath.Dir(source), pattern))
		check(err)
		inputs = append(inputs, headers...)
	}
	contents, err := digestTree(inputs...)
	check(err)
	// Debug information names the source, so its path counts, unless that changes with every run.
	place := source
	if strings.HasPrefix(source, filepath.Join(os.TempDir(), "Test")) {
		place = ""
	}
	dir, err := cacheDir("compiled")
	check(err)
	key := digest(fmt.Appendln(nil, compiler, info.Size(), info.ModTime().Unix(), before, after, contents, place))
	name := strings.TrimSuffix(filepath.Base(source), filepath.Ext(source))
	path, err := produce(filepath.Join(dir, key, name), func(out string) *exec.Cmd {
		cmd := exec.Command(compiler, before...)
		cmd.Args = append(append(cmd.Args, source, "-o", out), after...)
		return cmd
	})
	check(err)
	return path
}

// produce makes path with a command unless it exists. Tests of several packages may ask at once.
func produce(path string, command func(out string) *exec.Cmd) (string, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	lock, err := os.Create(path + ".lock")
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return "", err
	}
	if _, err := os.Stat(path); err == nil {
		now := time.Now()
		return path, os.Chtimes(filepath.Dir(path), now, now)
	}
	cmd := command(path + ".new")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%v: %w\n%s", cmd, err, out)
	}
	return path, os.Rename(path+".new", path)
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:12])
}

// digestTree sums the files under roots, leaving out Go tests and their data.
func digestTree(roots ...string) (string, error) {
	var sums []byte
	for _, root := range roots {
		err := filepath.WalkDir(root, func(path string, e fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case e.IsDir() && e.Name() == "testdata":
				return fs.SkipDir
			case e.IsDir() || strings.HasSuffix(path, "_test.go"):
				return nil
			}
			data, err := os.ReadFile(path)
			sums = fmt.Appendln(sums, e.Name(), digest(data))
			return err
		})
		if err != nil {
			return "", err
		}
	}
	return digest(sums), nil
}

// removeOlder trims a cache folder. What it cannot remove does no harm.
func removeOlder(dir string, age time.Duration) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > age {
			_ = os.RemoveAll(filepath.Join(dir, e.Name()))
		}
	}
}
