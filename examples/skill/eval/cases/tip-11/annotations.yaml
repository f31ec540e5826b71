desk: Politics
