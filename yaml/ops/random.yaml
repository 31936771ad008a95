# A seed other than 0 gives the same numbers on every backend and thread count, though not Paddle's.

- op : gaussian
  args : (IntArray shape, double mean=0.0, double std=1.0, int seed=0,
          DataType dtype=DataType::FLOAT32, Place place={})
  output : Tensor(out)
  infer_meta :
    func : GaussianInferMeta
    param : [shape, mean, std, seed, dtype]
  kernel :
    func : gaussian
    param : [shape, mean, std, seed, dtype]
    data_type : dtype
    backend : place
  extras : use_onednn
  tags : random
  dtypes : floats
  doc : >
    Normally distributed numbers. The seed 0 draws from the generator that phi.seed sets. They are
    not fit for cryptography.

- op : uniform
  args : (IntArray shape, DataType dtype=DataType::FLOAT32, Scalar min=-1.0, Scalar max=1.0,
          int seed=0, Place place={})
  output : Tensor(out)
  infer_meta :
    func : UniformInferMeta
    param : [shape, dtype, min, max]
  kernel :
    func : uniform
    param : [shape, dtype, min, max, seed]
    data_type : dtype
    backend : place
  extras : use_onednn
  tags : random
  dtypes : floats
  doc : >
    Numbers spread evenly from min up to, but short of, max. The seed 0 draws from the generator
    that phi.seed sets. They are not fit for cryptography.

- op : dropout
  args : (Tensor x, Tensor seed_tensor, Scalar p=0.5, bool is_test=false,
          str mode="upscale_in_train", int seed=0, bool fix_seed=true)
  output : Tensor(out), Tensor(mask)
  infer_meta :
    func : DropoutInferMeta
    param : [x, seed_tensor, p, mode]
  kernel :
    func : dropout
    data_type : x
  optional : seed_tensor
  own_dtype : seed_tensor
  intermediate : mask
  extras : use_onednn
  tags : random
  dtypes : floats
  backward : dropout_grad
  doc : >
    Sets each element to 0 with probability p, unless is_test. The mode "upscale_in_train" divides
    the others by 1 - p, and "downgrade_in_infer" multiplies by that under is_test. The seed is that
    in seed_tensor, or else with fix_seed the attribute. 0 draws from the generator that phi.seed
    sets.
