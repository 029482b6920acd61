package sandbox

import "drover/internal/sandbox/iam"

type (
	// Policy is the project's IAM policy.
	Policy = iam.Policy
	// A Binding gives members a role in it.
	Binding = iam.Binding
	// A Condition limits a [Binding].
	Condition = iam.Condition
)

// ProjectPolicy returns a copy of the project's IAM policy.
func (c *Cloud) ProjectPolicy() Policy {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.accounts.Policy()
}

// EditBindings changes the project's IAM policy as another tool would.
func (c *Cloud) EditBindings(edit func([]Binding) []Binding) error {
	return c.change(func() error {
		c.accounts.SetBindings(edit(c.accounts.Policy().Bindings))
		return nil
	})
}
