// Package demo assembles a built-in kernel, runs it, and checks it against the host.
package demo

import (
	"context"
	_ "embed"
	"fmt"
	"strings"

	"github.com/softwave-gpu/softwave"
)

// Source is the kernel's assembly.
//
//go:embed mandelbrot.asm
var Source string

const (
	target        = "gfx942"
	width, height = 76, 25
	limit         = 200
)

// Run draws the Mandelbrot set on a virtual GPU, and returns the picture with a line about it.
func Run(ctx context.Context, options softwave.Options) (string, error) {
	gpu, err := softwave.Open(target, options)
	if err != nil {
		return "", err
	}
	defer gpu.Close()
	counts := make([]uint32, width*height)
	if err := compute(ctx, gpu, counts); err != nil {
		return "", err
	}
	var picture strings.Builder
	for y := range height {
		row := make([]byte, width)
		for x := range row {
			n := counts[y*width+x]
			if want := steps(x, y); n != want {
				return "", fmt.Errorf("point (%d,%d) took %d steps on the GPU but %d on the host; this is a fault in softwave", x, y, n, want)
			}
			if row[x] = "  .,:-=+*"[min(n/2, 8)]; n == limit {
				row[x] = '@'
			}
		}
		picture.WriteString(strings.TrimRight(string(row), " ") + "\n")
	}
	fmt.Fprintf(&picture, "%d threads ran on a virtual %s (%s) with the %s engine, and all agree with the host.\n",
		width*height, gpu.Properties().Name, target, gpu.Properties().Engine)
	return picture.String(), nil
}

func compute(ctx context.Context, gpu *softwave.GPU, counts []uint32) error {
	module, err := gpu.Assemble("mandelbrot.asm", Source)
	if err != nil {
		return err
	}
	kernel, err := module.Kernel("mandelbrot")
	if err != nil {
		return err
	}
	buffer, err := softwave.NewBuffer(gpu, counts)
	if err != nil {
		return err
	}
	_, err = kernel.Launch(ctx, softwave.Config{Grid: softwave.Dim{height}, Block: softwave.Dim{width}}, buffer, uint32(width), uint32(limit))
	return err
}

// steps is the kernel on the host. The conversions keep Go from fusing operations.
func steps(x, y int) (n uint32) {
	cr, ci := float32(x)*0.0390625-2.125, float32(y)*0.09375-1.125
	for zr, zi := float32(0), float32(0); n < limit; n++ {
		rr, ii := float32(zr*zr), float32(zi*zi)
		if rr+ii > 4 {
			break
		}
		zr, zi = rr-ii+cr, float32(2*float32(zr*zi))+ci
	}
	return n
}
