package translation

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

// Where rocblas-test 7.2 keeps some fields of a case, which is its struct Arguments.
const (
	caseSize, headerSize = 576, 592
	nameSize, categoryAt = 64, 128
	sizesAt, batchesAt   = 344, 432 // M, N and K; and batch_count
	typesAt, typesEnd    = 480, 500
	lettersAt            = 553 // transA and transB
)

// blasCases writes a file of small cases for rocblas-test, which needs minutes to read all of its own.
// It picks one case in so many of the kinds, of which there is one for each function, types and, for gemm, transposition.
func blasCases(t *testing.T, oneIn uint32) string {
	data := testkit.Must[[]byte](t)(os.ReadFile(inRoot(t, "usr/share/librocblas5-tests/data/rocblas_gtest.data")[0]))
	if !bytes.HasSuffix(data[:headerSize], []byte("ROCblas\x00")) {
		t.Fatal("the layout of rocblas-test's cases has changed; correct the constants in this file")
	}
	picked := map[string][]byte{}
	for c := range slices.Chunk(data[headerSize:], caseSize) {
		field := func(at int) uint64 { return binary.LittleEndian.Uint64(c[at:]) }
		m, n, k := field(sizesAt), field(sizesAt+8), field(sizesAt+16)
		category := c[categoryAt:]
		if min(m, n, k) < 8 || max(m, n, k) > 300 || field(batchesAt)-1 > 4 || bytes.Contains(c[:nameSize], []byte("bad_arg")) ||
			!bytes.HasPrefix(category, []byte("quick")) && !bytes.HasPrefix(category, []byte("pre_checkin")) {
			continue
		}
		kind, gemm := slices.Concat(c[:nameSize], c[typesAt:typesEnd]), bytes.HasPrefix(c, []byte("gemm\x00")) || bytes.HasPrefix(c, []byte("gemm_ex\x00"))
		if gemm {
			kind = append(kind, c[lettersAt:lettersAt+2]...)
		}
		if old := picked[string(kind)]; (gemm || crc32.ChecksumIEEE(kind)%oneIn == 0) && (old == nil || crc32.ChecksumIEEE(c) < crc32.ChecksumIEEE(old)) {
			picked[string(kind)] = c
		}
	}
	out := slices.Clone(data[:headerSize])
	for _, kind := range slices.Sorted(maps.Keys(picked)) {
		out = append(out, picked[kind]...)
	}
	path := filepath.Join(t.TempDir(), "cases.data")
	if err := os.WriteFile(path, out, 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}
