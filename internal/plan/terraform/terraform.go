// Package terraform writes plans as Terraform for the hashicorp/google provider, and reads plans from what Terraform
// and gcloud print. It does no I/O.
//
// One table, in the files table_*.go, pairs the provider's arguments with a plan's fields and is read in both
// directions. Each direction removes from its input whatever it carries over, and reports what is left. So a field that
// the table lacks, even one that Google or the provider adds later, is listed and never lost in silence.
package terraform

// Note is something that was not carried over as it stood. It holds no value from the input, which may be a secret.
type Note struct {
	// Where is a path in a plan, or the address of a Terraform resource or argument.
	Where   string
	Message string
}

// String gives the note on one line.
func (n Note) String() string { return n.Where + ": " + n.Message }
