package main

import "github.com/spf13/pflag"

func init() {
	register(&command{
		name:    "renew",
		args:    "QUEUE",
		section: sectionLease,
		summary: "Extend a lease",
		help: `The new time counts from now. The handle file is updated; a handle that was read
from stdin is printed on stdout. It exits 1 if the lease was lost.`,
		examples: "steadq renew jobs --handle-file job.json --duration-seconds 300",
		setup:    setupRenew,
	})
}

func setupRenew(flags *pflag.FlagSet) action {
	handleFile, leaseTime := handleFileFlag(flags), leaseTimeFlag(flags)
	ticketOutFlag(flags)
	return func(c *call, args []string) error {
		duration, err := leaseTime()
		if err != nil {
			return err
		}
		lease, err := c.attach(args[0], *handleFile)
		if err != nil {
			return err
		}
		if err := lease.Renew(duration); err != nil {
			return err
		}
		c.committed = true
		if err := c.writeHandles(*handleFile, lease); err != nil {
			// A lease is found by its token, which a renewal keeps.
			c.remarkf("steadq renew: the lease was renewed, and the old handle still works: %v", err)
		}
		if c.json && *handleFile != stdinName {
			return c.printJSON(describeJob(lease.Job()))
		}
		return nil
	}
}
