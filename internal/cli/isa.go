package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
)

func init() { register(isaCommand) }

type instructionStatus struct {
	Name   string `json:"name"`
	Class  string `json:"class"`
	Status string `json:"status"`
	Basis  string `json:"basis,omitempty"`
	Detail string `json:"detail,omitempty"`
}

func isaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "isa --gpu TARGET [--arithmetic hardware] [--json]",
		Short: "List each instruction of a target as exact, approximate or unsupported",
		Args:  operands(),
	}
	gpu := addTargetFlag(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	var a arithmetic
	a.addTo(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		name, err := gpu()
		if err := cmp.Or(err, readVariables(cmd, "arithmetic")); err != nil {
			return err
		}
		name, _ = isa.SplitID(name)
		arch, _ := isa.ArchOf(name)
		var all []instructionStatus
		for _, m := range isa.Names(arch) {
			s := lift.Status(isa.Target{Arch: arch, Lanes: arch.WaveSizes()[0]}, m.Name, a.hardware)
			all = append(all, instructionStatus{m.Name, m.Class.String(), s.Status, s.Basis, s.Detail})
		}
		if *asJSON {
			return printJSON(cmd, map[string]any{"target": name, "instructions": all})
		}
		_, err = fmt.Fprint(cmd.OutOrStdout(), instructionTable(name, all))
		return err
	}
	return cmd
}

func printJSON(cmd *cobra.Command, v any) error {
	e := json.NewEncoder(cmd.OutOrStdout())
	e.SetIndent("", "  ")
	e.SetEscapeHTML(false)
	return e.Encode(v)
}

func instructionTable(target string, all []instructionStatus) string {
	var b strings.Builder
	count, total := map[string]int{}, 0
	for _, s := range all {
		b.WriteString(strings.TrimSpace(fmt.Sprintf("%-40s %-9s %-12s %-9s %s", s.Name, s.Class, s.Status, s.Basis, s.Detail)) + "\n")
		if s.Class == isa.Compute.String() {
			count[s.Status]++
			total++
		}
	}
	supported := total - count["unsupported"]
	fmt.Fprintf(&b, "\n%s: %d of %d compute instructions are supported (%.1f%%): %d exact, %d approximate\n",
		target, supported, total, 100*float64(supported)/float64(total), count["exact"], count["approximate"])
	return b.String()
}
