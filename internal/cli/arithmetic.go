package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave/internal/tools/record"
)

// arithmetic is the flag of that name.
type arithmetic struct{ hardware bool }

func (a *arithmetic) addTo(cmd *cobra.Command) {
	cmd.Flags().Var(a, "arithmetic", "fast, which is within the manuals' bounds, or hardware, which has the card's own bits")
}

func (a *arithmetic) Type() string { return "string" }

func (a *arithmetic) String() string {
	if a.hardware {
		return record.HardwareArithmetic
	}
	return "fast"
}

func (a *arithmetic) Set(name string) error {
	if a.hardware = strings.EqualFold(name, record.HardwareArithmetic); !a.hardware && !strings.EqualFold(name, "fast") {
		return errors.New("give fast or hardware")
	}
	return nil
}
