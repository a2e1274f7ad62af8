package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/tools/rewrite"
	"github.com/softwave-gpu/softwave/internal/tools/translate"
)

func init() { register(translateCommand) }

func translateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "translate FILE --to TARGET -o OUT",
		Short: "Rewrite a code object for another target",
		Long: "Rewrite the GPU code of a code object, a bundle, a library or a program for another target.\n" +
			"It covers " + translate.Pairs + ".\nIf FILE holds several code objects for a target, OUT is a folder.\n\n" +
			"Kernels that are refused, and those whose rounding may differ, are listed on stderr.\n" +
			"The exit code is 1 if some kernels were left out, and 125 if nothing was written.",
		Example: "  softwave translate gemm-gfx90a.co --to gfx942 -o gemm-gfx942.co",
		Args:    operands("FILE"),
	}
	to := cmd.Flags().String("to", "", "the new target (gfx942), or a product (mi300x)")
	from := cmd.Flags().String("from", "", "the target whose code is translated, if FILE has several (default: the nearest)")
	output := cmd.Flags().StringP("output", "o", "", "the code object to write")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		target := strings.ToLower(*to)
		if target == "" {
			return errors.New("say which target to translate to, as in --to gfx942")
		} else if m, err := model.Find(target); err == nil {
			target = m.Target + m.Features
		}
		entries, err := findCode(args[0], "")
		if err != nil {
			return err
		}
		held := codeobject.TargetIDs(entries)
		if *from != "" {
			if entries = withID(entries, *from); len(entries) == 0 {
				return fmt.Errorf("%s holds no code for %s, only for %s", args[0], *from, strings.Join(held, ", "))
			}
		}
		ids := codeobject.TargetIDs(entries)
		id, ok := translate.Best(ids, target)
		if !ok && len(ids) > 1 {
			return fmt.Errorf("softwave does not translate from any of %s to %s; it covers %s", strings.Join(ids, ", "), target, translate.Pairs)
		} else if !ok {
			id = ids[0] // the translation says why not
		}
		entries = slices.DeleteFunc(entries, func(e codeobject.Entry) bool { return e.Target+e.Features != id })
		return rewriteAll(cmd, args[0], entries, *output, fmt.Sprintf("translated from %s to %s", id, target),
			func(o *codeobject.Object) (*rewrite.Result, error) { return translate.Object(o, target) })
	}
	return cmd
}
