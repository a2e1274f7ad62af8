package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/host/guardian"
	"github.com/softwave-gpu/softwave/internal/host/machine"
	"github.com/softwave-gpu/softwave/internal/tools/debug"
	"github.com/softwave-gpu/softwave/internal/tools/record"
	"github.com/softwave-gpu/softwave/internal/tools/report"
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
		Long: "Debug a recording or a running program, with gdb's commands; type help for a list.\n\n" +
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
		sources, err := sourcesUnder(d.source)
		if err != nil {
			return fmt.Errorf("--source must name a folder: %w", err)
		}
		return d.debugFile(cmd, args[0], sources)
	}
	return cmd
}

func sourcesUnder(folder string) (report.Sources, error) {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return report.Sources{}, err
	}
	root, err := os.OpenRoot(folder) // open until the process ends
	return report.SourcesUnder(root), err
}

// debugProgram debugs a program as it is recorded. The program gets neither the commands nor, under an editor, the answers.
func (d *debugFlags) debugProgram(cmd *cobra.Command, args []string) error {
	o := record.Options{Whole: true, Warn: sayTo(cmd)}
	config, err := machineToRecord(cmd, d.gpuFlags, &o, d.kernel, args)
	if err != nil {
		return err
	}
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
	config.Mark = guardian.NewMark()
	hold := d.timeout == 0 // time at the prompt must not count
	live, err := record.NewLive(o, hold, config.Mark, report.AllSources())
	if err != nil {
		return err
	}
	killed := make(chan struct{})
	kill := sync.OnceFunc(func() { close(killed) })
	config.Tools, config.Kill = append(config.Tools, live), killed
	config.Log = struct{ io.Writer }{config.Log} // not a terminal, so that no line of progress erases the prompt
	go func() {
		_, err := machine.Run(config, args) // how the program ends is no matter
		live.End(err)
	}()
	err = d.converse(live.Timeline, kill, in, out)
	kill()
	if failure := live.Close(); failure != nil {
		return exitOf(machine.Outcome{}, failure)
	}
	if live.Timeline.Empty() {
		return debug.ErrNoDispatch
	}
	return err
}

// divert makes a standard stream lead elsewhere, and gives where it led.
func divert(stream, to *os.File) (*os.File, error) {
	fd, err := unix.FcntlInt(stream.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), stream.Name()), unix.Dup3(int(to.Fd()), int(stream.Fd()), 0)
}

func (d *debugFlags) debugFile(cmd *cobra.Command, path string, sources report.Sources) error {
	kernels, err := kernelPattern("kernel", d.kernel)
	if err != nil {
		return err
	}
	reader, done, err := record.Open(path)
	if err != nil {
		return &exitError{exitUnreadable, fmt.Errorf("%s: %w", path, err)}
	}
	defer done()
	timeline, err := record.NewTimeline(reader, record.Selection{Kernels: kernels}, sources)
	if err != nil {
		return &exitError{exitUnreadable, fmt.Errorf("%s: %w", path, err)}
	}
	sayIfCut(cmd, reader, path)
	return d.converse(timeline, nil, os.Stdin, os.Stdout)
}

func (d *debugFlags) converse(timeline *record.Timeline, kill func(), in, out *os.File) error {
	session, err := debug.NewSession(timeline)
	if err != nil {
		return err
	}
	defer session.Close()
	if session.Check, session.Kill = d.check, kill; d.dap {
		return session.ServeDAP(in, out)
	}
	_, err = unix.IoctlGetTermios(int(in.Fd()), unix.TCGETS)
	interactive := err == nil
	if interactive {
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
