package cli

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave/internal/binary/asm"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/binary/textfile"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
)

func init() { register(asmCommand) }

const maxSourceMiB = 1024

func asmCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "asm --gpu TARGET FILE -o CODEOBJECT",
		Short:   "Assemble a source file into a code object that is ready to load",
		Example: "  softwave asm --gpu gfx942 kernel.s -o kernel.co",
		Args:    operands("FILE"),
	}
	gpu := addTargetFlag(cmd)
	output := cmd.Flags().StringP("output", "o", "", "the code object to write")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		target, err := gpu()
		if err != nil {
			return err
		}
		if *output == "" {
			return errors.New("say where to write the code object, with -o FILE")
		}
		if err := keepInputs([]string{*output}, args[0], modelFile(cmd)); err != nil {
			return err
		}
		source, err := textfile.Read(args[0], maxSourceMiB)
		if err == nil {
			source, err = textfile.Decode(args[0], source)
		}
		if err != nil {
			return err
		}
		object, err := asm.Assemble(target, args[0], source)
		if err != nil {
			return err
		}
		return os.WriteFile(*output, object, 0o666)
	}
	return cmd
}

// operands wants exactly the named arguments.
func operands(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != len(names) {
			return errors.New("usage: softwave " + cmd.Use)
		}
		return nil
	}
}

// addTargetFlag gives a command that runs nothing a --gpu flag, which may name a generic target too.
func addTargetFlag(cmd *cobra.Command) func() (string, error) {
	name := cmd.Flags().String("gpu", os.Getenv("SOFTWAVE_GPU"), "a target (gfx90a), a product (mi300x) or a model file")
	return func() (string, error) {
		if *name == "" {
			return "", errors.New("choose a target with --gpu: " + strings.Join(model.Targets(), ", "))
		}
		m, err := model.Find(*name)
		if err == nil {
			return m.Target + m.Features, nil
		}
		if _, ok := isa.ArchOf(strings.ToLower(*name)); ok {
			return strings.ToLower(*name), nil
		}
		return "", err
	}
}
