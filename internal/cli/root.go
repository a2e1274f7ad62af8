// Package cli is the command line. Each command is one file, which registers
// itself; the work is done in other packages.
package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/softwave-gpu/softwave"
)

// The exit codes that are softwave's own.
const (
	exitTimeout   = 124
	exitFailure   = 125
	exitCannotRun = 126
	exitNotFound  = 127
)

// exitError ends softwave with a chosen code; any other error gives exitFailure.
// If err is nil, nothing is printed.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit code %d", e.code)
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

var commands []func() *cobra.Command

// register adds a command. A command's file calls it from init.
func register(command func() *cobra.Command) { commands = append(commands, command) }

// Root is the whole tree of commands.
func Root() *cobra.Command {
	root := &cobra.Command{
		Use:           "softwave",
		Short:         "An AMD GPU in software: run ROCm programs with no GPU",
		Example:       "  softwave run -- ./app\n  softwave run --gpu mi300x --gpus 2 -- ctest -j4",
		Version:       softwave.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, c.CommandPath())
	})
	for _, command := range commands {
		root.AddCommand(command())
	}
	return root
}

// Main runs one command line and returns the exit code.
func Main(args []string) int {
	// Go would collect a small heap many times over while one kernel is translated.
	// This counts as part of it and, as it is never touched, takes no memory.
	defer runtime.KeepAlive(make([]byte, 12<<20))
	root := Root()
	root.SetArgs(args)
	err := root.Execute()
	if err == nil {
		return 0
	}
	code := exitFailure
	if exit, ok := errors.AsType[*exitError](err); ok {
		code, err = exit.code, exit.err
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "softwave:", err)
	}
	return code
}

// sayTo gives a function that writes one of softwave's own messages.
func sayTo(cmd *cobra.Command) func(string) {
	return func(message string) { cmd.PrintErrln("softwave:", message) }
}
