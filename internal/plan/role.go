package plan

import "regexp"

var roleName = regexp.MustCompile(`^((projects|organizations)/[\w.:-]+/)?roles/[\w.]+$`)

// IsRole reports whether text is the full name of an IAM role, predefined or custom.
func IsRole(text string) bool { return roleName.MatchString(text) }
