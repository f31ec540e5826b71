desk: Sports
