package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave/internal/tools/doctor"
)

func init() { register(doctorCommand) }

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "doctor", Short: "Say whether this machine can run softwave, and how fast", Args: cobra.NoArgs}
	flags := addGPUFlags(cmd)
	flags.refuseTranslate(cmd)
	for _, unused := range []string{"gpu", "gpus", "timeout"} {
		cmd.Flag(unused).Hidden = true
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) (failure error) {
		for _, f := range doctor.Examine(flags.engineOptions()) {
			if f.Verdict == doctor.Fatal {
				failure = errors.New("this machine cannot run programs until what failed is put right")
			}
			if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%-4s  %-6s  %s\n", f.Verdict, f.Subject, f.Detail); err != nil {
				return err
			}
		}
		return failure
	}
	return cmd
}
