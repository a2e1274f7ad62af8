package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave/internal/tools/demo"
)

func init() { register(demoCommand) }

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "demo", Short: "Run a built-in kernel; needs no ROCm", Args: operands()}
	gpu := addGPUFlags(cmd)
	gpu.refuseTranslate(cmd)
	cmd.Flag("gpu").Hidden, cmd.Flag("gpus").Hidden = true, true
	source := cmd.Flags().Bool("source", false, "print the kernel's assembly instead")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if gpu.gpu != os.Getenv("SOFTWAVE_GPU") && gpu.gpu != "gfx942" {
			return errors.New("the demo is written for gfx942; leave out --gpu")
		}
		text := demo.Source
		if !*source {
			ctx, cancel := gpu.within(cmd.Context())
			defer cancel()
			text, err = demo.Run(ctx, gpu.options(cmd))
		}
		if err == nil {
			_, err = fmt.Fprint(cmd.OutOrStdout(), text)
		}
		return exitOfLaunch(err)
	}
	return cmd
}
