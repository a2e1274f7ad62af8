package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave/internal/tools/serve"
)

func init() { register(serveCommand) }

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "serve --memory FD", Short: "Run kernels for the Python package", Args: operands(), Hidden: true}
	gpu := addGPUFlags(cmd)
	memory := cmd.Flags().Uint("memory", 0, "the descriptor of the file that holds the buffers")
	_ = cmd.MarkFlagRequired("memory") // it fails only for a flag that does not exist
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		server := serve.Server{Defaults: gpu.options(cmd), Timeout: gpu.timeout, Memory: os.NewFile(uintptr(*memory), "memory")}
		return server.Serve(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
	}
	return cmd
}
