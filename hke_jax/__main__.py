from hke_jax.cli.main import main

main()
