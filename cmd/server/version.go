package main

import (
	"context"
	"fmt"
	"runtime/debug"
)

func versionCommand(*flags) action {
	return func(_ context.Context, t *terminal, _ []string) error {
		fmt.Fprintln(t.out, "drover", version())
		return nil
	}
}

// stamped is set by the linker, for make and for an archive's binary.
var stamped string

// version is the tag or commit that make gave, or else the one that Go noted at the build.
func version() string {
	if stamped != "" {
		return stamped
	}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = &debug.BuildInfo{}
	}
	return versionOf(info)
}

func versionOf(info *debug.BuildInfo) string {
	const unknown = "(devel)"
	if v := info.Main.Version; v != "" && v != unknown {
		return v
	}
	var commit, dirty string
	for _, setting := range info.Settings {
		switch {
		case setting.Key == "vcs.revision":
			commit = setting.Value
		case setting.Key == "vcs.modified" && setting.Value == "true":
			dirty = "-dirty"
		}
	}
	if commit == "" {
		return unknown
	}
	return fmt.Sprintf("%.12s%s", commit, dirty)
}
