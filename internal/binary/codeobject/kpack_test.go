package codeobject

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

type fields = map[string]any

// packed is a member of an archive.
type packed struct {
	name, id string
	data     []byte
}

// packArchive lays an archive out as rocm-kpack's writer does. The changes replace fields of its table of contents.
func packArchive(t testing.TB, scheme string, changes fields, members ...packed) []byte {
	file, toc, blobs := append([]byte("KPAK\x01"), make([]byte, 59)...), map[string]fields{}, []fields{}
	if scheme == storedZstd {
		file = le.AppendUint32(file, uint32(len(members)))
	}
	for i, m := range members {
		if toc[m.name] == nil {
			toc[m.name] = fields{}
		}
		toc[m.name][m.id] = fields{"type": "hsaco", "ordinal": i, "original_size": len(m.data)}
		if scheme == storedZstd {
			m.data = zstd.EncodeTo(nil, m.data)
			file = le.AppendUint32(file, uint32(len(m.data)))
		}
		blobs, file = append(blobs, fields{"offset": len(file), "size": len(m.data)}), append(file, m.data...)
	}
	contents := fields{"format_version": 1, "compression_scheme": scheme, "toc": toc}
	if scheme == storedZstd {
		contents["zstd_offset"], contents["zstd_size"] = 64, len(file)-64
	} else {
		contents["blobs"] = blobs
	}
	for name, value := range changes {
		contents[name] = value
	}
	le.PutUint64(file[8:], uint64(len(file)))
	return append(file, testkit.Must[[]byte](t)(msgpack.Marshal(contents))...)
}

// installation is a folder in which bin/app has had its code moved to .kpack/app_TARGET.kpack.
type installation struct {
	t         *testing.T
	root, app string
}

func install(t *testing.T) installation {
	in := installation{t: t, root: filepath.Join(t.TempDir(), "rocm [7]")}
	in.app = filepath.Join(in.root, "bin/app")
	section := in.write("bin/section", testkit.Must[[]byte](t)(msgpack.Marshal(fields{"kernel_name": "stage/bin/app", "kpack_search_paths": []string{"../.kpack/app_@GFXARCH@.kpack"}})))
	if r := testkit.Exec(t, testkit.Tool(t, "objcopy", "binutils"), "--add-section", referenceSection+"="+section, "/bin/cat", in.app); r.Code != 0 {
		t.Fatal(r)
	}
	return in
}

func (in installation) write(name string, data []byte) string {
	path := filepath.Join(in.root, name)
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, data, 0o666)); err != nil {
		in.t.Fatal(err)
	}
	return path
}

// expect checks the bundle and the target of each code object, or else a part of the error.
func (in installation) expect(path, want string) []Entry {
	in.t.Helper()
	entries, err := FindInFile(path)
	got := ""
	for _, e := range entries {
		got += fmt.Sprintf("%d %s; ", e.Bundle, e.Target+e.Features)
	}
	if ids, _ := FindTargetIDs(read(in.t, path), path); err == nil && (got != want || !slices.Equal(ids, TargetIDs(entries))) || err != nil && !strings.Contains(err.Error(), want) {
		in.t.Errorf("got %q, the targets %v and %v; want %q", got, ids, err, want)
	}
	return entries
}

func TestKpackSearch(t *testing.T) {
	in, gfx90a, other, gfx1100 := install(t), read(t, build(t, "gfx90a")), read(t, build(t, "gfx90a", "-mcode-object-version=5")), read(t, build(t, "gfx1100"))
	in.expect(in.app, "there is none at")
	in.write(".kpack/app_gfx90a.kpack", packArchive(t, storedZstd, nil, packed{"stage/bin/app2#0", "gfx90a", gfx90a}))
	in.expect(in.app, `"stage/bin/app" is not in`)

	archive := in.write(".kpack/app_gfx90a.kpack", packArchive(t, storedZstd, nil, packed{"stage/bin/app#10", "gfx90a", other},
		packed{"stage/bin/app2#0", "gfx90a", gfx90a}, packed{"stage/bin/app#2", "gfx90a", gfx90a}, packed{"stage/bin/app#0", "gfx1100", gfx1100}))
	if e := in.expect(in.app, "2 gfx90a; 10 gfx90a; "); !bytes.Equal(e[0].Data, gfx90a) || !bytes.Equal(e[1].Data, other) {
		t.Error("the code objects have changed")
	}
	in.expect(archive, "0 gfx1100; 1 gfx90a; 2 gfx90a; 3 gfx90a; ")
	in.write(".kpack/app_gfx1100.kpack", packArchive(t, storedPlain, nil, packed{"stage/bin/app#2", "gfx1100", gfx1100}))
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(in.app, link); err != nil {
		t.Fatal(err)
	}
	in.expect(link, "2 gfx1100; 2 gfx90a; 10 gfx90a; ")

	elsewhere := in.write("elsewhere.kpack", packArchive(t, storedPlain, nil, packed{"stage/bin/app#2", "gfx90a", other}))
	t.Setenv("ROCM_KPACK_PATH_PREFIX", elsewhere)
	if e := in.expect(in.app, "2 gfx90a; 2 gfx1100; 10 gfx90a; "); !bytes.Equal(e[0].Data, other) {
		t.Error("ROCM_KPACK_PATH_PREFIX does not come first")
	}
	t.Setenv("ROCM_KPACK_PATH", "missing:"+elsewhere)
	in.expect(in.app, "2 gfx90a; ")
}

func TestMalformedKpack(t *testing.T) {
	in, good := install(t), packed{"stage/bin/app#0", "gfx90a", read(t, build(t, "gfx90a"))}
	whole := packArchive(t, storedZstd, nil, good)
	with := func(m fields) fields { return fields{"toc": fields{good.name: fields{good.id: m}}} }
	for want, archive := range map[string][]byte{
		"its header, at 0, passes the end":       whole[:9],
		"the magic number is unknown":            whole[1:],
		"its kpack version is 2":                 slices.Concat([]byte("KPAK\x02"), whole[5:]),
		"its table of contents, at":              whole[:100],
		"its table of contents is truncated":     whole[:len(whole)-3],
		"has no field toc":                       packArchive(t, storedZstd, fields{"toc": nil}),
		`its compression_scheme is "lz4"`:        packArchive(t, "lz4", nil, good),
		"field zstd_size cannot be a number":     packArchive(t, storedZstd, fields{"zstd_size": -1}, good),
		"frame 0 passes zstd_size":               packArchive(t, storedZstd, fields{"zstd_size": 20}, good),
		"its ordinal is 1":                       packArchive(t, storedPlain, with(fields{"ordinal": 1}), good),
		"cannot decompress it":                   packArchive(t, storedZstd, with(fields{"original_size": 1 << 30}), good),
		"original_size, 1099511627776, is impos": packArchive(t, storedZstd, with(fields{"original_size": 1 << 40}), good),
		"its data, at 64, passes the end":        packArchive(t, storedPlain, fields{"blobs": []fields{{"offset": 64, "size": 1 << 60}}}, good),
		"it is no code object":                   packArchive(t, storedZstd, nil, packed{good.name, good.id, []byte("text")}),
	} {
		in.write(".kpack/app_gfx90a.kpack", archive)
		in.expect(in.app, want)
		in.expect(in.app, "app_gfx90a.kpack cannot be read")
	}
}

func TestCommandsReadKpack(t *testing.T) {
	in := install(t)
	expect := func(code int, want string, args ...string) {
		t.Helper()
		if r := testkit.Run(t, args...); r.Code != code || !strings.Contains(r.Stdout+r.Stderr, want) {
			t.Errorf("%v: want exit code %d and %q, got %v", args, code, want, r)
		}
	}
	const properties = "/sys/class/kfd/kfd/topology/nodes/1/properties"
	expect(125, "its code is in kpack archives, but there is none", "run", in.app, properties)
	expect(0, "gfx_target_version 90402", "run", "--gpu=gfx942", in.app, properties)
	in.write(".kpack/app_gfx1100.kpack", packArchive(t, storedZstd, nil, packed{"stage/bin/app#0", "gfx1100", read(t, build(t, "gfx1100"))}))
	expect(0, "gfx_target_version 110000", "run", in.app, properties)
	expect(0, "  fill\n", "inspect", in.app)
	expect(0, "no findings", "lint", in.app)
	expect(0, "", "launch", in.app, "fill", "--grid=1", "--block=1", "--arg=zeros:64", "--arg=u8:7", "--arg=u64:1")
}

func FuzzKpack(f *testing.F) {
	code := read(f, build(f, "gfx90a"))[:128]
	for _, scheme := range []string{storedPlain, storedZstd} {
		f.Add(packArchive(f, scheme, nil, packed{"a#0", "gfx90a", code}, packed{"a#1", "gfx90a:xnack-", code}))
	}
	f.Add(testkit.Must[[]byte](f)(msgpack.Marshal(fields{"kernel_name": "a", "kpack_search_paths": []string{"b"}})))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = follow(data, "", true) // any error will do, but no panic
		entries, err := readArchive(data, true)
		if named, _ := readArchive(data, false); err == nil && len(named) != len(entries) {
			t.Errorf("%d entries are listed, and %d read", len(named), len(entries))
		}
	})
}
