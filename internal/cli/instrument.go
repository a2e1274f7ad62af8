package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/tools/instrument"
)

func init() { register(instrumentCommand) }

func instrumentCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "instrument FILE -o OUT",
		Short: "Make a code object count its blocks, for coverage on a real card",
		Long: "Rewrite a code object so that it counts each block's runs and active lanes in the device variable\n" +
			instrument.Variable + ". Save that variable's bytes to a file when the kernels have ended.\n" +
			"With --report, FILE is the instrumented code object, and the saved counts are shown by source line.\n\n" +
			"The exit code is 1 if some kernels were left out, and 125 if nothing was written.",
		Example: "  softwave instrument kernels.co -o counting.co\n  softwave instrument counting.co --report counts.bin --format lcov -o gpu.info",
		Args:    operands("FILE"),
	}
	f := cmd.Flags()
	output := f.StringP("output", "o", "", "the code object to write, or the report (default: stdout)")
	target := f.String("target", "", "the target whose code is instrumented, if FILE has several")
	saved := f.StringArray("report", nil, "a file of saved counts; if there are several, they are summed")
	format := f.String("format", "text", "that of the report: text, lcov or json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		entries, err := findCode(args[0], "")
		if err != nil {
			return err
		}
		held := strings.Join(codeobject.TargetIDs(entries), ", ")
		if *target != "" {
			entries = withID(entries, *target)
		}
		switch ids := codeobject.TargetIDs(entries); {
		case len(ids) != 1:
			return fmt.Errorf("%s holds code for %s; choose one with --target", args[0], held)
		case *saved != nil:
			if err := keepInputs([]string{*output}, append(args, *saved...)...); err != nil {
				return err
			}
			return reportCounts(cmd, args[0], entries[0], *saved, strings.ToLower(*format), *output)
		case f.Changed("format"):
			return errors.New("--format is that of a report; give --report COUNTS too")
		default:
			return rewriteAll(cmd, args[0], entries, *output, "instrumented for "+ids[0], instrument.Object)
		}
	}
	return cmd
}

func reportCounts(cmd *cobra.Command, path string, e codeobject.Entry, saved []string, format, output string) error {
	write := instrument.Formats[format]
	if write == nil {
		return fmt.Errorf("there is no format %q; give text, lcov or json", format)
	}
	o, err := codeobject.Parse(e.Data)
	var coverage *instrument.Coverage
	if err == nil {
		coverage, err = instrument.Open(o)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, name := range saved {
		if err := addCounts(coverage, name); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if output == "" {
		return write(coverage, cmd.OutOrStdout())
	}
	var text bytes.Buffer
	if err := write(coverage, &text); err != nil {
		return err
	}
	return os.WriteFile(output, text.Bytes(), 0o666)
}

func addCounts(coverage *instrument.Coverage, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, int64(coverage.Size())+1))
	if err != nil {
		return errors.Unwrap(err)
	}
	return coverage.Add(data)
}
