package isa

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// llvm-mca prints the latencies of LLVM's scheduling models, which for a matrix instruction is its passes.
// For CDNA it adds the four cycles by which a product reads its operands early.
func TestPassesAreThoseOfLLVM(t *testing.T) {
	if _, err := exec.LookPath("llvm-mca-22"); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip("llvm-mca-22 is not installed")
	}
	row := regexp.MustCompile(`(?m)^ \d+ +(\d+) +\d+\.\d+ +(?:U +)?v_`)
	for _, arch := range []Arch{GFX908, GFX90A, GFX942, GFX950, GFX1250} {
		target := Target{arch, arch.WaveSizes()[0]}
		var products []*Inst
		var text strings.Builder
		for _, m := range Names(arch) {
			// The passes of these depend on their formats, which llvm-mca does not look at.
			if in := example(t, arch, m.Name); in.Product != nil && in.Product.Factors[0] != "f8f6f4" {
				products = append(products, in)
				text.WriteString(target.Print(in) + "\n")
			}
		}
		cmd := exec.Command("llvm-mca-22", "-mtriple=amdgcn", "-mcpu="+arch.String(), "-instruction-tables")
		cmd.Stdin = strings.NewReader(text.String())
		out, err := cmd.CombinedOutput()
		rows := row.FindAllStringSubmatch(string(out), -1)
		if err != nil || len(rows) != len(products) || len(rows) < 20 {
			t.Fatalf("%v: %d rows for %d products: %v\n%s", arch, len(rows), len(products), err, out)
		}
		for i, in := range products {
			want, _ := strconv.Atoi(rows[i][1])
			if arch.Generation() == 9 {
				want -= 4
			}
			if in.Passes() != want {
				t.Errorf("%s has %d passes on %v, and for LLVM %d", in.Name, in.Passes(), arch, want)
			}
		}
	}
}
