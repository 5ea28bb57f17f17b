package main

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/raftmr/raftmr/internal/certs"
)

func (a *app) certsCommand() *cobra.Command {
	var renew bool
	command := &cobra.Command{
		Use:   "certs DIR",
		Short: "Make a cluster's authority and certificates",
		Long: `Make a cluster's authority, and a certificate for each role: coordinator, worker and client.

Each machine needs ca.crt and its role's .crt and .key. Keep ca.key to yourself: only renewing uses it.
A client certificate lets its holder run any code as the workers' user.`,
		Example: `  raftmr certs ./certs
  raftmr certs --renew ./certs`,
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			dir, write := args[0], certs.Create
			if renew {
				write = certs.Renew
			}
			if err := write(dir); errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s is not empty; choose another folder, or give --renew to keep its authority", dir)
			} else if err != nil {
				return err
			}
			fmt.Fprintf(a.stderr, "Wrote certificates to %s. Give each machine ca.crt and its role's two files, and keep ca.key private.\n", dir)
			return nil
		},
	}
	command.Flags().BoolVar(&renew, "renew", false, "replace the roles' keys and certificates, keeping the authority")
	return command
}
