package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave/internal/gpu/model"
)

func init() { register(gpusCommand) }

func gpusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gpus [NAME]",
		Short: "List the built-in GPU models, or print one as a model file",
		Args:  cobra.MaximumNArgs(1),
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		models := model.All()
		if len(args) == 1 {
			m, err := model.Find(args[0])
			if err != nil {
				return err
			}
			models = []*model.Model{m}
		}
		var text []byte
		var err error
		switch {
		case *asJSON:
			text, err = json.MarshalIndent(map[string]any{"gpus": models}, "", "  ")
			text = append(text, '\n')
		case len(args) == 1:
			text, err = models[0].File()
		default:
			text = gpuTable(models)
		}
		if err == nil {
			_, err = cmd.OutOrStdout().Write(text)
		}
		return err
	}
	return cmd
}

func gpuTable(models []*model.Model) []byte {
	const row = "%-8s %-10s %-23s %4v %5v %8v %8v\n"
	text := fmt.Appendf(nil, row, "TARGET", "PRODUCT", "NAME", "CUS", "WAVE", "LDS", "MEMORY")
	for _, m := range models {
		text = fmt.Appendf(text, row, m.Target, strings.Join(m.Products, ","), m.Name, m.ComputeUnits, m.WaveSize,
			fmt.Sprintf("%d KiB", m.LDSPerGroup>>10), fmt.Sprintf("%d GiB", m.MemoryMiB>>10))
	}
	return text
}
