package asm

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
)

var yamlError = regexp.MustCompile(`(?s)line (\d+): (.*)`)

// readMetadata reads an .amdgpu_metadata block, which is YAML, and encodes it as MessagePack.
func (a *assembler) readMetadata() error {
	first := a.line + 1
	count := slices.IndexFunc(a.lines[first:], func(line string) bool { return strings.TrimSpace(line) == ".end_amdgpu_metadata" })
	if count < 0 {
		return errors.New(".amdgpu_metadata has no .end_amdgpu_metadata")
	}
	if a.line = first + count; a.pass > 1 {
		return nil
	}
	lines := slices.Clone(a.lines[first:a.line])
	for i, line := range lines { // assembly is often indented with tabs, which YAML forbids
		text := strings.TrimLeft(line, " \t")
		if lines[i] = strings.Repeat(" ", len(line)-len(text)) + text; slices.Contains([]string{"---", "..."}, strings.TrimSpace(text)) {
			lines[i] = ""
		}
	}
	var tree map[string]any
	if err := yaml.Unmarshal([]byte(strings.Join(lines, "\n")), &tree); err != nil {
		if m := yamlError.FindStringSubmatch(err.Error()); m != nil {
			line, _ := strconv.Atoi(m[1])
			return &errorAt{first + line - 1, errors.New("in the metadata: " + m[2])}
		}
		return fmt.Errorf("in the metadata: %w", err)
	}
	var err error
	a.metadata, err = codeobject.EncodeMetadata(tree)
	return err
}
