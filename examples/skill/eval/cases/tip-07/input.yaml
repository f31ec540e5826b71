tip: Three candidates will stand in the spring election for governor.
