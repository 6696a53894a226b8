// Prints a name's addresses as Go's own resolver finds them. Exit status 2 means "no such name".
package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
)

func main() {
	resolver := net.Resolver{PreferGo: true}
	addresses, err := resolver.LookupHost(context.Background(), os.Args[1])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		var failure *net.DNSError
		if errors.As(err, &failure) && failure.IsNotFound {
			os.Exit(2)
		}
		os.Exit(1)
	}
	for _, address := range addresses {
		fmt.Println(address)
	}
}
