tip: Physicists measured the lifetime of the neutron more precisely than ever.
