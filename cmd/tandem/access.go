package main

import (
	"errors"
	"fmt"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/server"
)

type accessFlags struct {
	Requirepass     string    `placeholder:"PASSWORD" help:"The password that every port asks for. Other users of the machine can read a command line, so prefer the variable or the file."`
	RequirepassFile string    `placeholder:"FILE" help:"A file that holds the password."`
	Aclfile         string    `placeholder:"FILE" help:"A file of users, in Redis's ACL format."`
	Trust           []network `placeholder:"CIDR" help:"Networks that need no login on any port."`
	MemcacheTrust   []network `placeholder:"CIDR" help:"Networks that need no login on the memcached port."`
}

func (f *accessFlags) apply(config *server.Config) (err error) {
	config.Password, config.ACLFile = f.Requirepass, f.Aclfile
	config.Trust, config.MemcacheTrust = prefixes(f.Trust), prefixes(f.MemcacheTrust)
	if f.RequirepassFile == "" {
		return nil
	}
	if f.Requirepass != "" {
		return errors.New("give either --requirepass or --requirepass-file, not both")
	}
	if config.Password, err = auth.ReadSecretFile(f.RequirepassFile); err != nil {
		return fmt.Errorf("--requirepass-file: %w", err)
	}
	return nil
}
