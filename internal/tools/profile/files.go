package profile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Prepare makes the folder for a profile, and fails if that cannot be written.
func Prepare(dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return fmt.Errorf("cannot make the folder for the profile: %w", err)
	}
	f, err := os.CreateTemp(dir, ".probe")
	if err != nil {
		return fmt.Errorf("cannot write in the folder for the profile: %w", err)
	}
	return errors.Join(f.Close(), os.Remove(f.Name()))
}

var writers = map[string]func(*Profile, io.Writer) error{
	jsonName: (*Profile).writeJSON, "kernels.csv": (*Profile).writeCSV, "trace.json": (*Profile).writeTrace,
	"profile.pb.gz": (*Profile).writePprof, "report.html": (*Profile).writePage,
}

// unfinished ends the name of a file that is being written.
const unfinished = ".new"

// Files lists the paths that Write replaces.
func Files(dir string) (paths []string) {
	for name := range writers {
		paths = append(paths, filepath.Join(dir, name), filepath.Join(dir, name+unfinished))
	}
	return paths
}

// Write puts the profile's files in a folder. Each replaces its forerunner only once it is whole.
func (p *Profile) Write(dir string) error {
	var errs []error
	for name, write := range writers {
		path := filepath.Join(dir, name)
		f, err := os.Create(path + unfinished)
		if err == nil {
			w := bufio.NewWriter(f)
			if err = errors.Join(write(p, w), w.Flush(), f.Close()); err == nil {
				err = os.Rename(f.Name(), path)
			} else {
				_ = os.Remove(f.Name())
			}
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("cannot write %s: %w", path, err))
		}
	}
	return errors.Join(errs...)
}
