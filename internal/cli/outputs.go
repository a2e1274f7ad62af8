package cli

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// keepInputs fails if writing an output would destroy an input, under whatever name or link.
// Paths that are empty or not there are no danger.
func keepInputs(outputs []string, inputs ...string) error {
	for _, output := range outputs {
		written, err := os.Stat(output)
		if err != nil || !written.Mode().IsRegular() {
			continue
		}
		for _, input := range inputs {
			if read, err := os.Stat(input); err == nil && os.SameFile(read, written) {
				return fmt.Errorf("the output %s would replace the input %s; give another name", output, input)
			}
		}
	}
	return nil
}

// keepApart fails if two outputs are one file.
func keepApart(outputs []string) error {
	for i, output := range outputs {
		if output != "" && output != os.DevNull && (keepInputs(outputs[i:i+1], outputs[:i]...) != nil ||
			slices.ContainsFunc(outputs[:i], func(other string) bool { return absolute(other) == absolute(output) })) {
			return fmt.Errorf("two outputs go to %s; give each its own name", output)
		}
	}
	return nil
}

func absolute(path string) string {
	whole, _ := filepath.Abs(path) // empty if there is no current folder, in which nothing can be written
	return whole
}

// modelFile is the file that a command's --gpu names, or else empty.
func modelFile(cmd *cobra.Command) string {
	name := cmd.Flag("gpu").Value.String()
	target, _ := isa.SplitID(name)
	if _, builtIn := model.Named(target); builtIn {
		return ""
	}
	return name
}

// keepProgram is keepInputs for a command that runs a program. The inputs are the program, its standard input,
// and whatever its arguments name. It may start others, so no output may replace any program or library.
func keepProgram(cmd *cobra.Command, outputs, args []string, inputs ...string) error {
	program, _ := supervisor.LookPath(args[0]) // empty if there is none
	inputs = append(inputs, program, modelFile(cmd), "/dev/stdin")
	for _, arg := range args {
		_, value, _ := strings.Cut(arg, "=")
		inputs = append(inputs, arg, value)
	}
	if err := keepInputs(outputs, inputs...); err != nil {
		return err
	}
	if i := slices.IndexFunc(outputs, isProgram); i >= 0 {
		return fmt.Errorf("the output %s would replace a program; give another name, or remove that file first", outputs[i])
	}
	return nil
}

func isProgram(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	start, _ := io.ReadAll(io.LimitReader(f, 4))
	return string(start) == elf.ELFMAG || bytes.HasPrefix(start, []byte("#!"))
}
