// Softwave is an AMD GPU in software. See the README.
package main

import (
	"os"

	"github.com/softwave-gpu/softwave/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
