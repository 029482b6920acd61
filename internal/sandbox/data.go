package sandbox

// A disk's data is one mark. A snapshot keeps it, and a disk that is made from the snapshot has it again.

// WriteData puts a mark on the disk that a VM has under a device name.
func (c *Cloud) WriteData(vmName, device, mark string) error {
	return c.change(func() error {
		d, err := c.instances.DiskOf(vmName, device)
		if err == nil {
			d.Mark = mark
		}
		return err
	})
}

// ReadData returns the mark on the disk that a VM has under a device name. An empty disk has "".
func (c *Cloud) ReadData(vmName, device string) (mark string, err error) {
	err = c.change(func() error {
		d, err := c.instances.DiskOf(vmName, device)
		if err == nil {
			mark = d.Mark
		}
		return err
	})
	return mark, err
}
