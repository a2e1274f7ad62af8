package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/debug"
	"github.com/softwave-gpu/softwave/internal/record"
	"github.com/softwave-gpu/softwave/internal/report"
)

func init() { register(debugCommand) }

type debugFlags struct {
	*gpuFlags
	dap, check     bool
	kernel, source string
}

func debugCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "debug [flags] (FILE | -- PROGRAM [ARG...])",
		Short: "Step through kernels, forwards and backwards",
		Long: "Debug a recording, with gdb's commands; type help for a list. A program is recorded first.\n\n" +
			"Commands may be piped in. The exit code is then 1 if any of them failed.",
		Example:               "  softwave debug bug.swr\n  softwave debug --kernel softmax -- ./app\n  softwave debug --dap bug.swr",
		DisableFlagsInUseLine: true,
	}
	d, f := debugFlags{gpuFlags: addGPUFlags(cmd)}, cmd.Flags()
	f.BoolVar(&d.dap, "dap", false, "speak the Debug Adapter Protocol on stdin and stdout, for an editor")
	f.BoolVar(&d.check, "check", false, "stop at what softwave check finds, too")
	f.StringVar(&d.kernel, "kernel", "", "only the kernels whose names match this regular expression")
	f.StringVar(&d.source, "source", ".", "the folder outside which a recording may name no source file")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case cmd.ArgsLenAtDash() == 0:
			return d.debugProgram(cmd, args)
		case len(args) != 1:
			return errors.New("name a recording or a program, as in: softwave debug bug.swr, or softwave debug -- ./app")
		}
		if err := confineSources(d.source); err != nil {
			return fmt.Errorf("--source must name a folder: %w", err)
		}
		return d.debugFile(cmd, args[0], os.Stdin, os.Stdout, func() {})
	}
	return cmd
}

func confineSources(folder string) error {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(folder)
	report.ConfineSources(root)
	return err
}

// debugProgram records a program, which gets neither the commands nor, under an editor, the answers.
func (d *debugFlags) debugProgram(cmd *cobra.Command, args []string) error {
	folder, err := os.MkdirTemp("", "softwave-debug-")
	if err != nil {
		return fmt.Errorf("cannot make a folder for the recording: %w; set TMPDIR", err)
	}
	remove := func() { _ = os.RemoveAll(folder) } // the open file lasts
	defer remove()
	nothing, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	in, inErr := divert(os.Stdin, nothing)
	out, outErr := os.Stdout, error(nil)
	if d.dap {
		out, outErr = divert(os.Stdout, os.Stderr)
	}
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	o := record.Options{Path: filepath.Join(folder, "program.swr"), Whole: true, Warn: sayTo(cmd)}
	err = recordProgram(cmd, d.gpuFlags, o, d.kernel, args)
	if exit, ended := errors.AsType[*exitError](err); err != nil && (!ended || exit.err != nil) {
		return err // it did not run; how it ended is no matter
	}
	return d.debugFile(cmd, o.Path, in, out, remove)
}

// divert makes a standard stream lead elsewhere, and gives where it led.
func divert(stream, to *os.File) (*os.File, error) {
	fd, err := unix.FcntlInt(stream.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), stream.Name()), unix.Dup3(int(to.Fd()), int(stream.Fd()), 0)
}

func (d *debugFlags) debugFile(cmd *cobra.Command, path string, in, out *os.File, opened func()) error {
	kernels, err := kernelPattern(d.kernel)
	if err != nil {
		return err
	}
	reader, done, err := record.Open(path)
	if err != nil {
		return &exitError{exitUnreadable, fmt.Errorf("%s: %w", path, err)}
	}
	defer done()
	opened()
	timeline, err := record.NewTimeline(reader, record.Selection{Kernels: kernels})
	if err != nil {
		return &exitError{exitUnreadable, fmt.Errorf("%s: %w", path, err)}
	}
	sayIfCut(cmd, reader, path)
	session, err := debug.NewSession(timeline)
	if err != nil {
		return err
	}
	defer session.Close()
	if session.Check = d.check; d.dap {
		return session.ServeDAP(in, out)
	}
	_, err = unix.IoctlGetTermios(int(in.Fd()), unix.TCGETS)
	interactive := err == nil
	if signal.Reset(); interactive {
		interrupts := make(chan os.Signal, 1)
		signal.Notify(interrupts, os.Interrupt)
		go func() {
			for range interrupts {
				session.Interrupt()
			}
		}()
	}
	if !session.Terminal(in, out, interactive) && !interactive {
		return &exitError{code: 1}
	}
	return nil
}
