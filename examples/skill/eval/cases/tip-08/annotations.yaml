desk: Science
